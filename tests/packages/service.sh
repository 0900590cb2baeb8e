#!/usr/bin/env bash
# Under systemd, each package's service is installed disabled, records, and follows an upgrade and a removal.
#
#   service.sh KERNEL
# shellcheck source=tests/packages/lib.sh
source "$(dirname "$0")/lib.sh"
need rpm systemd

iorec=$(static_recorder x86_64)
for kind in tarball deb rpm; do pack $kind "$iorec" >/dev/null; done
RELEASE=2 "$root/scripts/make-rpm" next "$iorec" >/dev/null
on_machine "$1" service
for kind in tarball deb rpm; do
  check_incident $kind
  expect "the service of the new $kind" "$(fact "$kind installed")" 'disabled inactive'
  expect "the enabled service of the $kind" "$(fact "$kind enabled")" 'enabled active'
done
for kind in deb rpm; do
  expect "the service after upgrading the $kind" "$(fact "$kind upgraded")" 'enabled active'
  expect "the number of runs across upgrading the $kind" "$(fact "$kind runs")" 2
  expect "the last setting after upgrading the $kind" "$(fact "$kind setting")" 'keep = "64MiB"'
  expect "what removing the $kind left" "$(fact "$kind left")" ''
  passed "upgrading the $kind restarts the service and keeps the settings, and removing it stops it"
done
