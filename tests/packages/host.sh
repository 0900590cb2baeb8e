# shellcheck shell=bash
# For the checks that record a loop device on the running kernel.
# shellcheck source=tests/packages/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
((EUID == 0)) || fail 'recording needs root'
need jq mount

recordings=$(mktemp -d /dev/shm/iorec-packages.XXXXXX)
on_exit rm -r "$recordings"
truncate --size 16M image
device=$(losetup --find --show image)
on_exit losetup --detach "$device"

# check_main_job IOREC IOQUERY [RECORD_FLAG...]
check_main_job() {
  local recording
  recording=$(mktemp -d -p "$recordings")
  "$1" record --device "$device" --out "$recording" "${@:3}" -- \
    dd if=/dev/zero of="$device" bs=8k count=200 oflag=direct status=none
  expect "what $2 has of dd's writes" "$(IOQUERY=$2 answer "$recording" \
    "SELECT count(q2c_ns), sum(bytes) FROM io WHERE op = 'write' AND comm = 'dd'")" "200,$((200 * 8192))"
  "$2" diagnose "$recording" >diagnosis
  expect "what $2 finds in a sample of bad sectors" \
    "$("$2" diagnose "$root/samples/incidents/io_errors" --format json | jq -r '.findings[0].cause')" io_errors
  passed "${1#"$scratch"/} records, and ${2#"$scratch"/} finds every write and diagnoses"
}
