# What help.awk and markdown.awk share. Text is escaped once, with roff(), before it is printed.

function roff(text,    parts, count, i) {
    count = split(text, parts, /\\/)
    text = parts[1]
    for (i = 2; i <= count; i++)
        text = text "\\e" parts[i]
    gsub(/-/, "\\-", text)
    gsub(/…/, "...", text)
    return text
}

# A line that starts with a dot or a quote would be a request.
function line(text) {
    print (text ~ /^[.']/ ? "\\&" : "") text
}

# Starts a "text" or a "verbatim" block unless we are in one; "" ends it.
function block(kind) {
    if (kind == current)
        return
    if (current == "verbatim")
        print ".fi\n.RE"
    if (kind != "" && !headed)
        print ".PP"
    if (kind == "verbatim")
        print ".RS 4\n.nf"
    if (kind != "")
        headed = 0
    current = kind
}

function heading(request, title) {
    block("")
    print request " \"" title "\""
    headed = 1
}

function item(request) {
    block("")
    print request
    current = "text"
    headed = 0
}

END { block("") }
