#!/usr/bin/env bash
# Each package of the recorder, installed in a root that has nothing else, not even a libc, records
# an incident that ioquery then diagnoses.
#
#   installed.sh x86_64|aarch64 KERNEL
# shellcheck source=tests/packages/lib.sh
source "$(dirname "$0")/lib.sh"
need rpm skopeo

iorec=$(static_recorder "$1")
for kind in tarball deb rpm; do pack $kind "$iorec" >/dev/null; done
image=$(pack image "$iorec")
if [[ $1 == x86_64 ]]; then platform=amd64; else platform=arm64; fi
skopeo --override-arch $platform --insecure-policy copy --quiet --dest-decompress "oci-archive:$image" dir:unpacked
cp "unpacked/$(jq -r '.layers[0].digest | ltrimstr("sha256:")' unpacked/manifest.json)" layer.tar

in_guest "$2" installed
expect "the guest's architecture" "$(fact architecture)" "$1"
for kind in tarball deb rpm image; do check_incident $kind; done
