#!/usr/bin/env bats
# The daemon's disk fills up, its database is damaged, and its state moves to another home.
# bats file_tags=once

load lib/cluster
load lib/records

sql() {
    sqlite3 -cmd '.timeout 5000' "$PITCREW_HOME/state.db" "$1"
}

# stands_by TEXT
stands_by() {
    local said
    ! said=$(pitcrew cluster list 2>&1) && [[ $said == *"all work has stopped: "*"$1"* ]]
}

works() {
    pitcrew status big >/dev/null 2>&1
}

is_only_watched() {
    [[ $(pitcrew status big) == *"is only being watched"* ]]
}

# The daemon's note has caught up with its journal.
is_noted() {
    (($(jq .serial "$PITCREW_HOME/daemon.note") > $(sql 'SELECT max(id) FROM events')))
}

tokens() {
    pitcrew token list --json | jq -r 'map(.name) | join(" ")'
}

# refused_untouched TEXT: a daemon will not start, and changes nothing in the database.
refused_untouched() {
    local before
    before=$(sha256sum "$PITCREW_HOME"/state.db* | grep -v -- -shm)
    run -1 timeout 60 pitcrew serve --listen none
    said "$1"
    is "$before" eval "sha256sum '$PITCREW_HOME'/state.db* | grep -v -- -shm"
    run -1 pitcrew status big
    said "$1"
}

# In a mount namespace of its own, where only the daemon's state is on a small disk. SSH's scratch files
# are not, or which of the two was refused first would be chance.
fill_the_disk() {
    local outside=$BATS_TEST_TMPDIR/outside daemon
    set -e
    mkdir -p "$outside/ssh" "$PITCREW_HOME"
    mount -t tmpfs -o size=16m,mode=700 tmpfs "$PITCREW_HOME"
    ln -s "$outside/daemon.log" "$outside/cloud.log" "$outside/ssh" "$PITCREW_HOME"
    trap 'tail -n 20 "$BATS_TEST_TMPDIR/outside/daemon.log"; records down' EXIT
    records up 4
    daemon=$(<"$PITCREW_HOME/records/daemon.pid")

    pitcrew node drain big big-hpc-1 --yes
    cat /dev/zero >"$PITCREW_HOME/filler" || true
    run -1 pitcrew node reimage big big-hpc-4 --yes
    said "state.db: database or disk is full"
    said "Free some space"
    stands_by "disk is full"
    run -1 pitcrew serve --listen none
    said "another daemon (process $daemon)"

    rm "$PITCREW_HOME/filler"
    eventually works
    kill -0 "$daemon"
    run -0 pitcrew events big
    said "drained by"
    said "all work had stopped"
    [[ $output != *big-hpc-4* ]]

    records stop
    mount --bind --read-only "$PITCREW_HOME" "$PITCREW_HOME"
    run -1 timeout 60 pitcrew serve --listen none
    said "Read-only file system"
    run -1 pitcrew status big
    said "Mount its disk for writing"
    umount "$PITCREW_HOME"
    records serve
    works
    run ! grep -E 'Sanitizer|runtime error' "$outside/daemon.log"
}

@test "a full or read-only disk stops all work and says so, and work goes on when it is mended" {
    export BATS_TEST_DIRNAME BATS_TEST_TMPDIR
    mkdir -p "$PITCREW_HOME"
    touch "$PITCREW_HOME/daemon.log"
    unshare --mount bash -c "$(declare -f fill_the_disk records stands_by works eventually said)
        run() {
            local status=0
            output=\$(\"\${@:2}\" 2>&1) || status=\$?
            echo \"\$output\"
            [[ -\$status == \"\$1\" || (\$1 == ! && \$status != 0) ]]
        }
        fill_the_disk"
}

@test "a database that is deleted, damaged or too new stops all work, and a backup brings it back" {
    local backup=$BATS_TEST_TMPDIR/backup
    records up 4
    pitcrew token create kept
    pitcrew token create leaked
    pitcrew node drain big big-hpc-1 --yes
    pitcrew backup "$backup"
    is 600 stat -c %a "$backup"
    pitcrew token revoke leaked --yes

    rm "$PITCREW_HOME/state.db"
    eventually stands_by "has been deleted or replaced while in use"
    mv "$PITCREW_HOME"/state.db.rescued-* "$PITCREW_HOME/state.db"
    eventually works
    is kept tokens
    is null jq -r .why <(pitcrew status big --json)

    sql "UPDATE operations SET body = '{' WHERE kind = 'repair'"
    run -1 pitcrew node history big big-hpc-1
    eventually stands_by "of the table operations is not a JSON object"
    run -1 pitcrew backup "$backup"
    said "state.db is damaged"

    head -c 30000 "$backup" >"$backup.cut"
    run -2 pitcrew restore "$backup.cut" --yes
    said "has lost its end"
    run -2 pitcrew restore "$backup" </dev/null
    run -0 pitcrew restore "$backup" --dry-run
    said "come back only with --keep-tokens: leaked."
    stands_by "is damaged"

    run -0 pitcrew restore "$backup" --yes --json
    is '{' sqlite3 "$(jq -r .aside <<<"$output")/state.db" "SELECT body FROM operations WHERE kind = 'repair'"
    is kept tokens
    run -4 pitcrew node reboot big big-hpc-4 --yes
    run -0 pitcrew cluster recover big --yes

    records stop
    sql 'PRAGMA user_version = 99'
    refused_untouched "a later release"
    [[ ! -e $PITCREW_HOME/state.db-wal ]]
    truncate --size=10000 "$PITCREW_HOME/state.db"
    refused_untouched "state.db is damaged"
    truncate --size=0 "$PITCREW_HOME/state.db"
    refused_untouched "it is empty"
    rm "$PITCREW_HOME/state.db"
    run -1 timeout 60 pitcrew serve --listen none
    said "state.db is missing"

    pitcrew restore "$backup" --yes --keep-tokens
    records serve
    is "kept leaked" tokens
    pitcrew cluster recover big --yes

    # A copy that is put back by hand is no more believed.
    sql ".backup '$BATS_TEST_TMPDIR/copy'"
    pitcrew node drain big big-hpc-2 --yes
    records stop
    rm -f "$PITCREW_HOME"/state.db*
    cp "$BATS_TEST_TMPDIR/copy" "$PITCREW_HOME/state.db"
    records serve
    run -4 pitcrew node reboot big big-hpc-4 --yes
    said "older than the one that was last in use"
}

@test "a database that is set back in use is only watched; its alignment ends, and its plan deletes nothing" {
    local copy=$BATS_TEST_TMPDIR/copy
    records up 2
    pitcrew cost big # after which the daemon has no reason to store its ledger
    sql ".backup '$copy'"
    sqlite3 "$copy" "REPLACE INTO cluster_values VALUES
        ('big', 'align', json_object('state', 'adding', 'array', 'hpc', 'node', 'pitcrew-test-1')),
        ('big', 'ledger', json_object('plan', json_object('active', json('true'), 'currency', 'USD',
            'terms.term_ms', 60000, 'terms.renewal', 'delete', 'ends_ms', 1, 'warned_ms', 1)))"
    pitcrew node drain big big-hpc-1 --yes
    eventually is_noted

    sql ".restore '$copy'"
    eventually is_only_watched
    is committed jq -r .plan <(pitcrew cost big --json)
    run -0 pitcrew cluster recover big --yes
    said "A node array was being aligned"
    is failed sql "SELECT value ->> 'state' FROM cluster_values WHERE key = 'align'"
    eventually prints 1 sql "SELECT count(*) FROM events WHERE text LIKE '%so the cluster goes back to the hourly plan'"
}

@test "a cluster that cannot be loaded makes one outage, however often it is tried" {
    records up 2
    pitcrew node drain big big-hpc-1 --yes
    sql "UPDATE operations SET kind = 'nonsense' WHERE kind = 'repair'"
    rm "$PITCREW_HOME/state.db"
    eventually stands_by "has been deleted or replaced while in use"
    mv "$PITCREW_HOME"/state.db.rescued-* "$PITCREW_HOME/state.db"
    eventually stands_by "belongs to nothing"
    run -1 pitcrew cluster list
    said "Run \`pitcrew restore\`"

    sql "UPDATE operations SET kind = 'repair' WHERE kind = 'nonsense'"
    eventually works
    is 1 sql "SELECT count(*) FROM events WHERE kind = 'outage'"
}

@test "old history goes, and the record of an upgrade stays as it was" {
    local logs=$PITCREW_HOME/logs/big back=$((800 * 86400000)) before
    RECORDS_TIMING='closure_settle: 0, slurm_poll: 200ms, outcome_grace: 1s' records up 2
    begin 2.0.0
    pitcrew upgrade cancel big --yes
    eventually prints cancelled progress .state
    records stop
    sql "UPDATE events SET time_ms = time_ms - $back; UPDATE operations SET written_ms = written_ms - $back;
         UPDATE operations SET body = json_set(body, '$.started_ms', body ->> 'started_ms' - $back,
             '$.ended_ms', body ->> 'ended_ms' - $back) WHERE kind = 'rollout'"
    mkdir -p "$logs"
    touch "$logs/new.log"
    touch -d '900 days ago' "$logs/old.log"

    pitcrew serve --listen none --history-days 0 2>>"$PITCREW_HOME/daemon.log" 3>&- &
    echo $! >"$PITCREW_HOME/records/daemon.pid"
    eventually pitcrew cluster list
    before=$(record .)
    is 1 sql "SELECT count(*) FROM events WHERE kind = 'adopted'"
    records stop

    records serve
    eventually test ! -e "$logs/old.log"
    is new.log ls "$logs"
    is 0 sql "SELECT count(*) FROM events WHERE kind = 'adopted'"
    is "$before" record .
    is true record '.events | length > 2'
}
