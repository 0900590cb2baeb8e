#!/usr/bin/env bash
# With no libc, the static recorder still finds a collector by DNS, the authorities where Debian and
# where RHEL keep them, and the time zone.
#
#   lookups.sh KERNEL
# shellcheck source=tests/packages/lib.sh
source "$(dirname "$0")/lib.sh"
need dnsmasq-base openssl tzdata

cp "$(static_recorder x86_64)" iorec
certify() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -noenc -days 2 "$@" 2>>openssl.log; }
certify -subj /CN=authority -keyout authority.key -out authority.pem
certify -subj /CN=collector -keyout collector.key -out collector.pem -CA authority.pem -CAkey authority.key \
  -addext subjectAltName=DNS:collector.test -addext basicConstraints=CA:FALSE

in_guest "$1" lookups
for host in debian rhel; do
  check_incident "collected/$host"
  expect_in "$host.txt" ' JST'
done
passed 'the uploads went by name and over TLS, and times are local'
