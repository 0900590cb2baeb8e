# shellcheck shell=bash
# What the checks of packages share. scripts/test-packages runs them, and sets IOQUERY.
# Each works in a folder of its own outside the checkout, which is kept if it fails.
set -euo pipefail
shopt -s inherit_errexit
PATH=$PATH:/usr/sbin:/sbin
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")

fail() { echo "FAILED: $*" >&2 && exit 1; }
passed() { echo "ok: $*"; }
need() { "$root/scripts/install-packages" "$@"; }

scratch=$(mktemp -d /var/tmp/iorec-packages.XXXXXX)
undo_steps=()
on_exit() { undo_steps=("$*" "${undo_steps[@]}"); }
finish() {
  local status=$? step
  for step in "${undo_steps[@]}"; do eval "$step" || true; done
  if ((status == 0)); then rm -rf "$scratch"; else echo "Its files are kept in $scratch" >&2; fi
}
trap finish EXIT
cd "$scratch"

# static_recorder ARCHITECTURE: prints its path.
static_recorder() { (cd "$root" && CARGO_TERM_QUIET=true scripts/build-static "$1"); }

# pack deb|rpm|tarball|image PROGRAM...: prints the path of the package, which is in this folder.
pack() { "$root/scripts/make-$1" . "${@:2}"; }

# in_guest KERNEL NAME: runs guest/NAME.sh in this folder.
in_guest() {
  cp "$root/tests/scenarios/lib.sh" "$root/tests/packages/guest/"{shared,"$2"}.sh .
  GUEST_TIMEOUT=${GUEST_TIMEOUT:-1200} "$root/tests/guest" "$1" . "$2.sh" || fail "guest/$2.sh failed on $1"
}

# on_machine KERNEL NAME: the same, where it may install things and run containers.
on_machine() {
  cp "$root/tests/packages/guest/$2.sh" .
  echo "$2.sh" >script
  in_guest "$1" machine
}

# expect WHAT FOUND WANTED
expect() { [[ $2 == "$3" ]] || fail "$1 is '$2', and should be '$3'"; }
# expect_in FILE TEXT
expect_in() { grep -qF -- "$2" "$1" || fail "$1 lacks '$2': $(<"$1")"; }

fact() { sed -n "s/^$1=//p" facts; }
# answer RECORDING SQL
answer() { "$IOQUERY" sql "$1" --format csv "$2" | tail -n +2; }

# check_incident RECORDING: of what `cause_incident` does in guest/shared.sh.
check_incident() {
  need jq
  expect "what $1 has of dd's writes" \
    "$(answer "$1" "SELECT count(q2c_ns), sum(bytes) FROM io WHERE op = 'write' AND comm = 'dd'")" "200,$((200 * 8192))"
  expect "the cgroup of the failed reads in $1" \
    "$(answer "$1" "SELECT DISTINCT cgroup FROM io WHERE op = 'read' AND comm = 'scan'")" /scan.service
  "$IOQUERY" diagnose "$1" --format json >"$1.json"
  expect "the diagnosis of $1" \
    "$(jq -r 'any(.findings[]; .cause == "io_errors" and .culprit == "nullb0")' "$1.json")" true
  passed "$1 has every write, and its diagnosis finds the bad sectors"
}

# The DaemonSet's pod, as JSON.
daemonset_pod() {
  need jq yq
  /usr/bin/yq '{apiVersion: "v1", kind: "Pod", metadata, spec: .spec.template.spec}' "$root/packaging/daemonset.yaml"
}

# check_confinement NAME PROFILE: what `note_confinement` saw of a recorder in a container.
check_confinement() {
  expect "the seccomp mode of $1" "$(fact "$1 Seccomp")" 2
  expect "the AppArmor profile of $1" "$(fact "$1 profile" | sed -E 's/-[0-9.]+ / /')" "$2 (enforce)"
  expect "the root of $1" "$(fact "$1 root")" ro
  expect "what AppArmor denied $1" "$(fact "$1 denied")" ''
  expect "the host of $1" "$(answer "$1" 'SELECT DISTINCT host FROM segments')" node-7
  expect "the title of a process outside $1" "$(answer "$1" "SELECT DISTINCT title FROM io WHERE title LIKE 'node:%'")" "node: $1"
  passed "$1 ran on a read-only root, under the default seccomp profile and $2"
}
