#!/usr/bin/env bats
# The manual, held to the programs.
# bats file_tags=once

load lib/cluster

ROOT=$BATS_TEST_DIRNAME/../..
PAGES=("$ROOT"/README.md "$ROOT"/docs/*.md "$ROOT"/examples/*/README.md)

shell_blocks() {
    # shellcheck disable=SC2016
    sed -n '/^ *```sh$/,/^ *```$/{/```/!p}' "$@"
}

anchors() {
    sed -n 's/^#\+ //p' "$1" | tr '[:upper:] ' '[:lower:]-' | tr -cd 'a-z0-9_\n-'
}

broken_links() {
    local page link file
    for page in "$@"; do
        while read -r link; do
            file=$(dirname "$page")/${link%%#*}
            [[ $link != '#'* ]] || file=$page
            if [[ ! -e $file ]] || { [[ $link == *'#'* ]] && ! anchors "$file" | grep -qx -- "${link#*#}"; }; then
                echo "${page#"$ROOT"/}: $link"
            fi
        done < <(grep -oP '\]\(\K(?!https?:)[^) ]+' "$page")
    done
}

unknown_commands() {
    local words name help option
    while read -r -a words; do
        name=("${words[@]:1:2}")
        [[ ${name[-1]} != -* ]] || unset 'name[-1]'
        if ! help=$(pitcrew "${name[@]}" --help 2>&1); then
            echo "${words[*]}"
            continue
        fi
        for option in "${words[@]}"; do
            [[ $option != -- ]] || break
            [[ $option != --* || $help == *"$option"[\ =]* ]] || echo "${words[*]}: $option"
        done
    done < <(shell_blocks "$@" | sed -e :a -e '/\\$/{N;s/\\\n//;ba}' | grep -oP '(^ *|sudo |\()\Kpitcrew [a-z][^#|>&)]*' | sort -u)
}

@test "the manual's links lead somewhere, and its commands and options exist" {
    is "" broken_links "${PAGES[@]}"
    is "" unknown_commands "${PAGES[@]}"

    printf '%s\n' '[a](#nowhere) [b](none.md)' '```sh' 'pitcrew status prod --loud' 'pitcrew fly' '```' >"$BATS_TEST_TMPDIR/bad.md"
    is 2 eval "broken_links '$BATS_TEST_TMPDIR/bad.md' | wc -l"
    is 2 eval "unknown_commands '$BATS_TEST_TMPDIR/bad.md' | wc -l"
}

# bats test_tags=full
@test "the quick start works as it is written" {
    # shellcheck disable=SC2034  # the judge reads it
    BUDGET=2
    run -0 bash -e <(shell_blocks "$ROOT/docs/quickstart.md" | grep -vx 'pitcrew-sandbox down') </dev/null 3>&-
    said "exit status 3"
    said "exit status 1"
    eventually prints repaired eval "pitcrew repair status demo --json | jq -r '.ended[0].result'"
}
