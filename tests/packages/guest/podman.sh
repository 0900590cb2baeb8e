#!/usr/bin/env bash
# Runs the image with ./arguments, and then without SYS_ADMIN.
# shellcheck source=tests/packages/guest/shared.sh
source ./shared.sh

podman() { command podman --runtime crun --cgroup-manager cgroupfs --events-backend none "$@"; }
run=(run --pull=never --network=none --read-only-tmpfs=false --ulimit=host --log-driver=none)
mapfile -t arguments <arguments
mapfile -t probe <probe
mkdir -p /run/iorec /var/log/{pods,containers}
podman load --quiet --input ./*.oci.tar >/dev/null

podman "${run[@]}" --name=iorec "${arguments[@]}" 2>"$scratch/log" &
container=$!
await_recording "$scratch/log" $container
cause_incident
note_confinement podman
outcome probe podman exec iorec "${probe[@]}"
podman kill --signal TERM iorec >/dev/null
wait $container
keep_ring podman

mapfile -t arguments < <(grep -vx -- --cap-add=SYS_ADMIN arguments)
outcome without_sys_admin podman "${run[@]}" "${arguments[@]}" --duration=1s
