# The Markdown that docs/ uses, as a manual page. A table's row becomes an entry for its first cell.

function inline(text,    link) {
    text = roff(text)
    while (match(text, /\[[^][]*\]\([^)]*\)/)) {
        link = substr(text, RSTART + 1, RLENGTH - 1)
        text = substr(text, 1, RSTART - 1) substr(link, 1, index(link, "](") - 1) \
            substr(text, RSTART + RLENGTH)
    }
    while (match(text, /`[^`]*`/))
        text = embolden(text, 1)
    while (match(text, /\*\*[^*]+\*\*/))
        text = embolden(text, 2)
    return text
}

# The latest match, less `width` characters of markup at each end.
function embolden(text, width) {
    return substr(text, 1, RSTART - 1) "\\fB" substr(text, RSTART + width, RLENGTH - 2 * width) \
        "\\fR" substr(text, RSTART + RLENGTH)
}

function cells(row, into,    count, i) {
    gsub(/\\\|/, "\001", row)
    count = split(row, into, / *\| */)
    for (i = 1; i <= count; i++)
        gsub(/\001/, "|", into[i])
    return count
}

# The meaning comes first, then each other cell behind its column's name.
function entry(row,    cell, count, i, text) {
    count = cells(row, cell)
    item(".TP")
    line(inline(cell[2]))
    for (i = 3; i < count; i++) {
        if (column[i] == "Meaning" && cell[i] != "")
            line(inline(cell[i]))
    }
    for (i = 3; i < count; i++) {
        if (column[i] != "Meaning" && cell[i] != "")
            line(cell[i] ~ /^(required|needed)/ ? inline("It is " cell[i] ".") : inline(column[i] ": " cell[i] "."))
    }
}

/^```/ { block(fenced ? "" : "verbatim"); fenced = !fenced; next }
fenced { line(roff($0)); next }
/^$/ { block(""); in_table = 0; next }
/^# / { heading(".SH", toupper(substr($0, 3))); next }
/^##+ / { sub(/^#+ /, ""); heading(".SS", inline($0)); next }
/^\|-/ { next }
/^\|/ { if (in_table++) entry($0); else cells($0, column); next }
/^- / { item(".IP \\(bu 2"); line(inline(substr($0, 3))); next }
{ block("text"); sub(/^ +/, ""); line(inline($0)) }
