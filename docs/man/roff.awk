# Fills in a manual page: awk -f roff.awk -f CONVERTER.awk -v version=V -v page=PAGE.in SOURCE
# The converter's output replaces the page's line @GENERATED@.

function escaped(text,    pieces, count, i) {
    # Implementations of awk disagree on backslashes in gsub().
    count = split(text, pieces, "\\")
    text = pieces[1]
    for (i = 2; i <= count; i++)
        text = text "\\e" pieces[i]
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/`/, "\\(ga", text)
    return "\\&" text
}

function trimmed(text) {
    sub(/^ +/, "", text)
    sub(/ +$/, "", text)
    return text
}

# Switches between filled text and lines that stand as they are.
function verbatim(wanted) {
    if (wanted != is_verbatim)
        print (wanted ? ".EX" : ".EE")
    is_verbatim = wanted
}

function copy_page(    line) {
    while ((getline line < page) > 0 && line != "@GENERATED@") {
        gsub(/@VERSION@/, version, line)
        print line
    }
}

BEGIN {
    is_verbatim = 0
    copy_page()
}

END {
    verbatim(0)
    copy_page()
}
