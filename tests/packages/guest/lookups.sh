#!/usr/bin/env bash
# Uploads from roots that have only the recorder and a few settings.
# shellcheck source=tests/packages/guest/shared.sh
source ./shared.sh

ip link set lo up
export IOREC_TOKEN=a-token-for-this-test
in_background dnsmasq dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --listen-address=127.0.0.1 \
  --bind-interfaces --local=/test/ --host-record=collector.test,127.0.0.1
in_background collector ./iorec collect --out "$scratch/collected" --tls-cert collector.pem --tls-key collector.key

# upload_from NAME AUTHORITIES
upload_from() {
  local system=$scratch/$1
  install -D iorec "$system/iorec"
  install -D authority.pem "$system$2"
  cp /usr/share/zoneinfo/Asia/Tokyo "$system/etc/localtime"
  echo 'nameserver 127.0.0.1' >"$system/etc/resolv.conf"
  add_kernel_folders "$system"
  chroot "$system" /iorec record --host-name "$1" --upload https://collector.test:7447 2>"$1.log" &
  await_recording "$1.log" $!
  cause_incident
  chroot "$system" /iorec snapshot >/dev/null 2>&1
  chroot "$system" /iorec snapshot list >"$1.txt"
  await compgen -G "$scratch/collected/$1/*" >/dev/null
  kill -TERM $!
  wait $!
}

upload_from debian /etc/ssl/certs/ca-certificates.crt
upload_from rhel /etc/pki/tls/certs/ca-bundle.crt
cp -r "$scratch/collected" .
