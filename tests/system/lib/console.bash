# shellcheck shell=bash

export MARKUP='<img/src=x/onerror=alert(1)><b>x</b>'

# story NAME: console/tests/NAME.js.
story() {
    timeout 1200 node "$BATS_TEST_DIRNAME/../../console/tests/$1.js"
}
