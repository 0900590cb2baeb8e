#!/usr/bin/env bash
# The recorder's packages for both architectures satisfy their formats' own tools, and hold the same files.
# shellcheck source=tests/packages/lib.sh
source "$(dirname "$0")/lib.sh"
need jq lintian rpm rpmlint skopeo

wanted() {
  local file
  printf '%s\n' bin/iorec lib/systemd/system/iorec.service iorec/iorec.toml man1/iorec-record.1.gz \
    completions/iorec /_iorec iorec.fish iorec-recorder/copyright iorec-recorder/libraries.gz
  for file in "$root"/packaging/prometheus/*; do [[ ! -e $file || $file == *.test.yml ]] || echo "iorec/prometheus/${file##*/}"; done
}

# check_files PACKAGE LISTING_COMMAND...
check_files() {
  local file
  "${@:2}" "$1" >listing
  for file in $(wanted); do grep -q "$file\$" listing || fail "$1 lacks $file"; done
}

# refuses MESSAGE KIND PROGRAM...
refuses() {
  ! pack "${@:2}" 2>refusal || fail "make-$2 packed ${*:3}"
  expect_in refusal "$1"
}

recorders=()
for architecture in x86_64 aarch64; do
  iorec=$(static_recorder $architecture)
  recorders+=("$iorec")
  tarball=$(pack tarball "$iorec") deb=$(pack deb "$iorec") rpm=$(pack rpm "$iorec")
  check_files "$tarball" tar --list --file
  check_files "$deb" dpkg-deb --contents
  check_files "$rpm" rpm --dbpath "$scratch/database" --query --list --package
  lintian --allow-root --fail-on error,warning "$deb"
  rpmlint --strict --config "$root/tests/packages/rpmlint.toml" "$rpm" >rpmlint.out || fail "$(<rpmlint.out)"
  passed "the packages for $architecture are complete, and satisfy lintian and rpmlint"
done

# Otherwise a kernel with pages of 64 KiB cannot load it.
expect "the alignment of arm64's segments" "$(readelf --wide --segments "${recorders[1]}" | awk '$1 == "LOAD" {print $NF}' | sort -u)" 0x10000

image=$(pack image "${recorders[@]}")
name=$(daemonset_pod | jq -r '.spec.containers[0].image')
for platform in amd64 arm64; do
  for source in "oci-archive:$image:$name" "docker-archive:$image:$name-$platform"; do
    skopeo --override-arch $platform --insecure-policy copy --quiet "$source" dir:copy
    expect "the architecture of $source" "$(skopeo inspect dir:copy | jq -r .Architecture)" $platform
  done
done
mv "$image" first.tar
cmp first.tar "$(pack image "${recorders[@]}")"
passed "the image is the DaemonSet's $name for both architectures, in both formats, and the same each time"

refuses 'is not static' deb "$IOQUERY"
refuses 'build it first' rpm missing
refuses 'only on a machine of its architecture' tarball "${recorders[1]}" "$IOQUERY"
refuses 'two of the recorders are for x86_64' image "${recorders[0]}" "${recorders[0]}"
passed 'the wrong programs are refused'
