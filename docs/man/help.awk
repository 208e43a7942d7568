# Converts what --help prints. Each further "usage:" starts the section of a subcommand.

function macro(line) {
    verbatim(0)
    print line
    in_item = wants_paragraph = 0
}

function usage(text,    words) {
    split(text, words, " ")
    macro(++usages == 1 ? ".SH SYNOPSIS" : ".SH " toupper(words[1] " " words[2]))
    print "\\fB" escaped(text) "\\fR"
    if (usages == 1)
        macro(".SH DESCRIPTION")
    else
        wants_paragraph = 1
}

function item(text,    gap) {
    macro(".TP")
    gap = index(text, "  ")
    print "\\fB" escaped(gap ? substr(text, 1, gap - 1) : text) "\\fR"
    if (gap)
        print escaped(trimmed(substr(text, gap)))
    in_item = 1
}

/^[Uu]sage: / { usage(substr($0, 8)); next }
/^ *$/ { wants_paragraph = 1; in_list = 0; next }
wants_paragraph && /^[A-Za-z][A-Za-z ]*:$/ {
    macro(".SS " toupper(substr($0, 1, 1)) substr($0, 2, length($0) - 2))
    in_list = !/^[Ee]xample/
    next
}
in_item && /^        / { print escaped(trimmed($0)); next }
/^ +--?[a-zA-Z]/ || in_list { item(trimmed($0)); next }
{
    if (wants_paragraph)
        macro(".PP")
    verbatim(/^ / ? 1 : 0)
    print escaped($0)
}
