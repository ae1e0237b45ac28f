#!/bin/sh
# Runs as root, once on each disk, after cloud-init and before the node takes a job.
set -eu
install -m 755 "$CYCLECLOUD_SPEC_PATH/files/whereami" /usr/local/bin
jetpack log "installed whereami"
