#!/usr/bin/env bash
# What a collector refuses, and its bounds. Its files are synthetic.
source ./lib.sh

outcome exposed ./iorec collect --listen 0.0.0.0:0 --out exposed
IOREC_TOKEN=a-secret in_background collector ./iorec collect --listen 127.0.0.1:0 --out "$scratch/inner/kept" \
  --keep 1M --max-file 100K --max-connections 4
await grep -q '^collecting' collector.log
url=$(grep -o 'http://[^ ]*' collector.log)
# file NAME KIBIBYTES
file() { { printf PAR1 && head --bytes=$(($2 * 1024 - 8)) /dev/urandom && printf PAR1; } >"$1"; }
# put FILE PATH [TOKEN]: prints the status.
put() {
  curl --silent --noproxy '*' --path-as-is --output /dev/null --write-out '%{http_code}' --upload-file "$1" \
    --header "Authorization: Bearer ${3:-a-secret}" "$url/v1/$2" || true
}
name() { printf '20261225T0600%02d.000Z_20261225T0600%02d.500Z_run_%08d.segment.parquet' "$1" "$1" "$1"; }
file first 64 && file second 64 && file large 101

fact new "$(put first "quiet/$(name 0)")"
fact again "$(put first "quiet/$(name 0)")"
fact replacing "$(put second "quiet/$(name 0)")"
fact no_token "$(put first "quiet/$(name 1)" guess)"
fact large "$(put large "quiet/$(name 1)")"
fact not_parquet "$(put lib.sh "quiet/$(name 1)")"
fact outside "$(put first "../$(name 1)")"
fact other_name "$(put first quiet/notes.txt)"
for second in {0..40}; do put second "busy/$(name "$second")" >/dev/null; done
cmp first "$scratch/inner/kept/quiet/2026-12-25T06/$(name 0)"
[[ -e $scratch/inner/kept/busy/2026-12-25T06/$(name 40) && $(ls "$scratch/inner") == kept ]]
fact bytes "$(du --summarize --block-size=1 "$scratch/inner/kept" | cut -f1)"
rm -r "$scratch/inner/kept"
fact after_deletion "$(put first "quiet/$(name 0)")"

# Silent clients take every place, until they are sent away.
for _ in 1 2 3 4; do
  # shellcheck disable=SC2034 # The descriptor only has to stay open.
  exec {idle}<>"/dev/tcp/127.0.0.1/${url##*:}"
done
fact crowded "$(put first "quiet/$(name 2)")"
is_served() { [[ $(put first "quiet/$(name 2)") == 201 ]]; }
await is_served
kill "$job"
wait "$job"

mkdir "$scratch/small"
mount -t tmpfs -o size=300K small "$scratch/small"
on_exit umount "$scratch/small"
in_background small ./iorec collect --listen 127.0.0.1:0 --out "$scratch/small"
await grep -q '^collecting' small.log
url=$(grep -o 'http://[^ ]*' small.log)
fact small_disk "$(for second in {0..9}; do put first "host/$(name "$second")" && echo; done | sort -u)"
kill "$job"
wait "$job"
