#compdef pitcrew
# The program knows its commands, and asks the daemon for names. It fails where a file's name goes.
local offers
local -a typed=("${(@)words[2,CURRENT-1]}")

compset -P '--[^=]#=' && typed+=("${IPREFIX%=}")
if offers=$(pitcrew --complete "${typed[@]}" "$PREFIX" 2>/dev/null); then
    compadd -- ${(f)offers}
else
    _files
fi
