# Converts a C header. Its first comment is the description, and every later comment that starts
# a line is printed under the declarations that follow it.

function print_comment(indent,    i) {
    for (i = 1; i <= comment_lines; i++) {
        verbatim(comment[i] ~ /^  / ? 1 : 0)
        print (comment[i] == "" ? indent : escaped(comment[i]))
    }
    verbatim(0)
    comment_lines = 0
}

function end_entry() {
    if (code_lines) {
        verbatim(0)
        print ".IP"
        print_comment(".IP")
    }
    code_lines = comment_lines = 0
}

/^\/\*/ { end_entry(); in_comment = 1 }
in_comment {
    in_comment = !sub(/ *\*\/$/, "")
    comment[++comment_lines] = substr($0, 4)
    if (!in_comment && !comments++) {
        print_comment(".PP")
        print ".SH INTERFACE"
    }
    next
}
/^$/ { end_entry(); next }
comment_lines {
    if (!code_lines++)
        print ".PP"
    verbatim(1)
    sub(/^SP_API /, "")
    print "\\fB" escaped($0) "\\fR"
}
