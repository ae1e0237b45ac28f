#!/usr/bin/env bats
# The packages, made from build/ and installed only in scratch folders and on a sandbox machine.
# bats file_tags=full,once
# shellcheck disable=SC2016

load lib/cluster

setup_file() {
    export TOP=$BATS_TEST_DIRNAME/../.. PACKAGES=$BATS_FILE_TMPDIR/packages ROOT=$BATS_FILE_TMPDIR/root
    [[ -e $TOP/build/lib/pitcrew/pitcrew-agent-aarch64 ]] || skip "needs scripts/setup --package, on x86-64"
    "$TOP/scripts/package" --built --out "$PACKAGES" >/dev/null
    for file in "$PACKAGES"/*.deb; do
        dpkg-deb --extract "$file" "$ROOT"
    done
    export PITCREW_BIN=$ROOT/usr/bin
}

# offers WORD...: what bash would, for the last of them.
offers() {
    bash -c '. "$0"; compopt() { echo FILES; }; COMP_WORDS=(pitcrew "$@") COMP_CWORD=$#
             _pitcrew; echo "${COMPREPLY[@]}"' "$ROOT/usr/share/bash-completion/completions/pitcrew" "$@" | xargs
}

page() {
    mandoc -T ascii -O width=1000 "$ROOT"/usr/share/man/*/"$1".*.gz | sed 's/.\x08//g'
}

query() {
    rpm --dbpath "$BATS_TEST_TMPDIR/rpmdb" --query --package "$@"
}

# lend_libraries MACHINE PROGRAM: those that the machine lacks, since it has no mirror to ask.
lend_libraries() {
    ldd "$2" | awk '$3 ~ /^\// { print $3 }' | tar --create --dereference --absolute-names --files-from - |
        on "$1" tar --extract --absolute-names --skip-old-files --keep-directory-symlink
}

install_on_scheduler() {
    slurm dpkg --install --force-depends /shared/pitcrew.deb
}

as_admin() {
    slurm runuser -u user1 -- timeout 400 pitcrew "$@"
}

service() {
    slurm systemctl show --value --property="$1" pitcrew
}

# pretend NODE MACHINE: a node of that architecture, which has no agent yet.
pretend() {
    printf '#!/bin/sh\necho %s\n' "$2" | on "$1" install /dev/stdin /usr/local/bin/uname
    on "$1" sh -c 'rm -f /var/lib/pitcrew/agent-*'
}

@test "the packages hold both agents, and manual pages and completion that know every command and key" {
    rpm=$(echo "$PACKAGES"/*.x86_64.rpm)
    is "$(dpkg-deb --fsys-tarfile "$PACKAGES"/pitcrew_*.deb | tar --list |
        sed '/\/$/d; s/^\.//; s/vendor-completions/site-functions/' | sort)" \
        eval 'query "$rpm" --queryformat "[%{FILEMODES:perms} %{FILENAMES}\n]" | sed -n "s/^-[^ ]* //p" | sort'
    run -0 query "$rpm" --scripts
    said "systemd-sysusers"
    said "remove | 0)"
    run -0 eval 'rpm2archive -n - <"$(echo "$PACKAGES"/*.src.rpm)" | tar -xO --wildcards "*.tar.gz" | tar --list --gzip'
    said "prebuilt/pitcrew-agent-aarch64"
    said "prebuilt/pitcrew-agent-x86_64"
    said "prebuilt/asset_table.c"

    # One at a time, for mandoc unpacks only its first file.
    for file in "$ROOT"/usr/share/man/*/*; do
        mandoc -T lint -W warning "$file"
    done
    run -0 page pitcrew
    for word in $(offers ""); do
        said "pitcrew $word "
    done
    said "pitcrew upgrade start prod --image"
    said "--max-unavailable=N|P%"
    run -0 page pitcrew-sandbox
    said "NODE gpu-lost"
    run -0 page pitcrew-agent
    said "--nhc-conf FILE"
    run -0 page pitcrew-cluster
    for key in $(pitcrew schema | jq -r '[.. | .properties? | objects | keys[]] | unique[]'); do
        grep -qw -- "$key" <<<"$output" || said "the key $key"
    done

    is upgrade offers up
    is "reboot reimage replace resume" offers node re
    is "--max-unavailable --max-wait" offers upgrade start demo --max
    is csv offers report demo --format = c
    is FILES offers cluster adopt --yes ""
    is "" offers status ""
    zsh -n "$ROOT/usr/share/zsh/vendor-completions/_pitcrew"
}

@test "installed, it upgrades a cluster, also as a service whose state outlasts its package" {
    up --nodes 1
    is demo offers upgrade start --pace fast ""
    is demo-hpc-1 offers node check demo ""
    run -0 upgrade 2.0.0
    is 2.0.0 versions
    pitcrew cluster release demo --yes

    # The scheduler has a real systemd, and shares the nodes' network.
    cp "$PACKAGES"/pitcrew_*.deb "$SHARED/pitcrew.deb"
    lend_libraries demo-scheduler "$PITCREW_BIN/pitcrew"
    install_on_scheduler
    is "" eval 'slurm systemd-analyze verify --man=no pitcrew.service 2>&1'
    slurm systemd-analyze security --threshold=20 pitcrew.service
    slurm systemctl enable --now pitcrew
    for file in id_ed25519 ca.pem webhook-url; do
        slurm install -m 600 -o pitcrew /dev/stdin "/etc/pitcrew/$file" <"$PITCREW_HOME/sandbox/$file"
    done
    sed "s|$PITCREW_HOME/sandbox/||" "$CLUSTER_FILE" |
        slurm tee /etc/pitcrew/demo.yaml >/dev/null

    run -1 as_admin cluster list
    said "the group pitcrew"
    slurm usermod --append --groups pitcrew user1
    as_admin cluster adopt /etc/pitcrew/demo.yaml --yes
    run -0 as_admin upgrade start demo --image 1.0.0 --auto-approve --yes --wait
    is "1.0.0 2" echo "$(versions) $(wipes)"
    is pitcrew slurm ps -o user= -p "$(service MainPID)"
    run -0 slurm journalctl --unit=pitcrew --priority=info..info --output=cat
    said $'\nserving 0 clusters from /var/lib/pitcrew-daemon'

    before=$(service MainPID)
    install_on_scheduler
    [[ $(service MainPID) != "$before" && $(service ActiveState) == active ]]
    slurm dpkg --purge pitcrew
    is inactive service ActiveState
    install_on_scheduler
    slurm systemctl start pitcrew
    run -0 as_admin upgrade record demo
    said user1

    pretend demo-hpc-1 riscv64
    run -1 slurm pitcrew node check demo demo-hpc-1 --yes
    said 'has the architecture "riscv64", for which this installation has no agent'

    # This kernel cannot start what the node is then sent, so the test does, under qemu.
    pretend demo-hpc-1 aarch64
    run -1 slurm pitcrew node check demo demo-hpc-1 --yes
    agent=$(on demo-hpc-1 sh -c 'echo /var/lib/pitcrew/agent-*')
    on demo-hpc-1 cmp - "$agent" <"$ROOT/usr/lib/pitcrew/pitcrew-agent-aarch64"
    lend_libraries demo-hpc-1 "$(command -v qemu-aarch64)"
    cp "$(command -v qemu-aarch64)" "$SHARED/qemu"
    request=$(sed -n 's/^ *metadata_url: *\(.*\)/{"metadata_url": "\1", "checks": {"users": ["nobody-such"]}}/p' "$CLUSTER_FILE")
    run -0 on demo-hpc-1 /shared/qemu "$agent" inspect <<<"$request"
    is "$(pitcrew-sandbox vms | jq -r '.[0].instances[0].vm_id') users" \
        jq -r '[.vm_id, (.checks[] | select(.status == "fail").name)] | join(" ")' <<<"$output"
    run -0 on demo-hpc-1 /shared/qemu "$agent" explain - --json \
        <<<'[1.5] NVRM: Xid (PCI:0001:00:00): 79, pid=1, name=café, GPU has fallen off the bus.'
    is hardware jq -r .verdict <<<"$output"
}
