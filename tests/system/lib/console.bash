# shellcheck shell=bash

# It has no blank or slash, which the judge's list of doomed jobs cannot hold.
export MARKUP='<img><b>bold&amp;'

# story NAME: console/tests/NAME.js.
story() {
    env --chdir="$BATS_TEST_TMPDIR" timeout 1200 node "$BATS_TEST_DIRNAME/../../console/tests/$1.js"
}
