# shellcheck shell=bash disable=SC2034
#
# A daemon that is killed around every step that it records. See crashpoint.c.

# The sandbox starts whichever pitcrew is beside it, so it gets one that preloads crashpoint.c.
use_crashing_daemon() {
    local bin=$BATS_TEST_TMPDIR/bin

    export CRASHPOINTS=$BATS_TEST_TMPDIR/crashpoints
    mkdir "$bin" "$CRASHPOINTS"
    cp "$PITCREW_BIN/pitcrew-sandbox" "$bin"
    cat >"$bin/pitcrew" <<END
#!/bin/sh
[ "\$1" != serve ] || export LD_PRELOAD=$PITCREW_BIN/../libcrashpoint.so ASAN_OPTIONS=verify_asan_link_order=0
exec $PITCREW_BIN/pitcrew "\$@"
END
    chmod +x "$bin/pitcrew"
    PATH=$bin:$PATH
    DAEMON_DIES=1
}
