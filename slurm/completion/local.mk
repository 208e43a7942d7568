# bash-completion loads the file that is named like the command.
completiondir = $(datadir)/bash-completion/completions
completion_DATA = completion/scope-launch completion/scope-merge
if HAVE_PYTHON
completion_DATA += completion/scope-profiler
endif
EXTRA_DIST += slurm/completion/commands.bash
CLEANFILES += $(completion_DATA)

$(completion_DATA): $(srcdir)/slurm/completion/commands.bash
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cat $< >$@
