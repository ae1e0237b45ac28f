# shellcheck shell=bash
# The program knows its commands, and asks the daemon for names. It fails where a file's name goes.
_pitcrew() {
    local offers
    if offers=$(pitcrew --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null); then
        read -r -d '' -a COMPREPLY <<<"$offers" || true
    else
        compopt -o default
    fi
}
complete -F _pitcrew pitcrew
