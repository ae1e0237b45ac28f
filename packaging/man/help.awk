# A program's --help as the sections of a manual page; with `command`, as that command's subsection.

function section(title) {
    if (command == "")
        heading(".SH", toupper(title))
    else if (title == "Example")
        prose("Example:")
    part = title
}

function prose(text) {
    if (command == "" && !described++)
        heading(".SH", "DESCRIPTION")
    block("text")
    line(roff(text))
}

function synopsis(text) {
    heading(command == "" ? ".SH" : ".SS", command == "" ? "SYNOPSIS" : roff(command))
    block("text")
    line("\\fB" roff(text) "\\fR")
    if (opening != "")
        prose(opening)
}

NR == 1 && !/^Usage:/ { opening = $0; next }
/^$/ {
    block("")
    part = ""
    next
}
/^Usage:$/ { part = "Usage"; next }
/^Usage: / || part == "Usage" { sub(/^(Usage:)? */, ""); synopsis($0); next }
/^Help Options:$/ || part == "Help" { part = "Help"; next }
/^(Commands|Options|Application Options|Examples?):$/ {
    sub(/:$/, "")
    section($0)
    next
}
part ~ /Commands|Options/ && /^  [^ ]/ {
    sub(/^ +/, "")
    match($0, /  +/)
    item(".TP")
    line("\\fB" roff(substr($0, 1, RSTART - 1)) "\\fR")
    line(roff(substr($0, RSTART + RLENGTH)))
    next
}
part ~ /Commands|Options/ { sub(/^ +/, ""); line(roff($0)); next }
/^  / { block("verbatim"); line(roff(substr($0, 3))); next }
{ prose($0) }
