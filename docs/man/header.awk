# Makes a manual page of the C header: awk -f header.awk -v version=V scope_profiler.h
# Its first comment is the description, and every later comment that starts a line is printed under
# the declarations that follow it.

function print_comment() {
    printf "%s", comment
    comment = ""
    has_code = 0
}

function end_entry() {
    if (has_code) {
        print ".EE\n.IP"
        print_comment()
    }
    comment = ""
}

BEGIN {
    print ".TH SCOPE_PROFILER 3 \"\" \"scope-profiler " version "\"\n.nh\n.ad l"
    print ".SH NAME\nscope_profiler \\- mark the regions of a program"
    print ".SH SYNOPSIS\n.EX\n.B #include <scope_profiler.h>\n.PP"
    print "cc app.c $(pkg\\-config \\-\\-cflags \\-\\-libs scope\\-profiler)\n.EE\n.SH DESCRIPTION"
}
{ gsub(/-/, "\\-") }
/^\/\*/ { end_entry(); in_comment = 1 }
in_comment {
    in_comment = !sub(/ *\*\/$/, "")
    line = substr($0, 4)
    comment = comment (line ~ /^( |$)/ ? "" : "\\&") line "\n"
    if (!in_comment && !comments++) {
        print_comment()
        print ".SH INTERFACE"
    }
    next
}
/^$/ { end_entry() }
comment {
    if (!has_code++)
        print ".PP\n.EX"
    sub(/^SP_API /, "")
    print "\\fB" $0 "\\fR"
}
END { print ".SH SEE ALSO\n.BR scope\\-launch (1),\n.BR scope\\-merge (1),\n.BR scope\\-profiler (1)" }
