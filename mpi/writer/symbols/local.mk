# What names addresses and reads source files, for the writer and its symbols plugin.
