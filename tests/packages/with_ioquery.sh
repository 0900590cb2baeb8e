#!/usr/bin/env bash
# The packages that have both programs, each installed into a scratch root on this machine.
# shellcheck source=tests/packages/host.sh
source "$(dirname "$0")/host.sh"
need fish lintian man-db rpm systemd zsh
iorec=$(static_recorder "$(uname -m)")

system=$scratch/system
unit=$system/usr/lib/systemd/system/iorec.service config=$system/etc/iorec/iorec.toml
enabled=$system/etc/systemd/system/multi-user.target.wants/iorec.service
mkdir -p "$system/var/lib/dpkg"

# The scratch root has no libraries or shell, so check_package asks apt about the dependencies.
scratch_dpkg() {
  dpkg --root "$system" --log dpkg.log --force-script-chrootless --force-depends --force-confold \
    --path-include '*' "$@" >dpkg.out 2>&1 || fail "dpkg $*: $(<dpkg.out)"
}

check_package() {
  apt-get install --simulate "$1" >apt.out 2>&1 || fail "apt cannot install $1: $(<apt.out)"
  lintian --allow-root --fail-on error,warning "$1"
  passed "${1##*/} satisfies apt and lintian"
}

# check_help PREFIX PROGRAM COMMAND
check_help() {
  local share=$1/share
  shift
  man --manpath "$share/man" "$1" >man.out
  grep -qw "$2" man.out || fail "the manual of $1 lacks $2"
  bash -c 'source "$1" && complete -p "$2"' - "$share/bash-completion/completions/$1" "$1" >/dev/null
  zsh -n "$share"/zsh/*/"_$1"
  HOME=$scratch fish --no-config -c "source $share/fish/vendor_completions.d/$1.fish; complete -C '$1 '" >fish.out
  grep -qw "^$2" fish.out || fail "fish does not complete $1 $2"
  passed "$1 has its manual and completions"
}

# check_programs PREFIX [RECORD_FLAG...]
check_programs() {
  check_help "$1" iorec record
  check_help "$1" ioquery breakdown
  check_main_job "$1/bin/iorec" "$1/bin/ioquery" "${@:2}"
}

check_service() {
  local program
  program=$(sed -n 's/^ExecStart=\([^ ]*\).*/\1/p' "$unit")
  [[ -x $system$program ]] || fail "the unit starts $program, which is not in the package"
  [[ ! -L $enabled ]] || fail 'installing enabled the service'
  systemctl --quiet --root "$system" enable iorec
  [[ -L $enabled ]] || fail 'the service cannot be enabled'
  passed 'the service waits to be enabled, and can be'
}

check_settings_kept() {
  grep -qx 'keep = "64MiB"' "$config" || fail "$1 lost an edited setting"
  [[ -L $enabled ]] || fail "$1 disabled the service"
  passed "$1 keeps the settings"
}

check_debs() {
  local both recorder left
  # An unoptimised ioquery takes minutes to compress.
  export DPKG_DEB_COMPRESSOR_LEVEL=0
  both=$(pack deb "$iorec" "$IOQUERY")
  recorder=$(pack deb "$iorec")
  check_package "$both"
  check_package "$recorder"

  scratch_dpkg --install "$both"
  check_service
  echo 'keep = "64MiB"' >>"$config"
  check_programs "$system/usr" --config "$config"
  scratch_dpkg --install "$both"
  check_settings_kept reinstalling

  scratch_dpkg --install "$recorder"
  scratch_dpkg --purge iorec
  check_settings_kept 'changing to the recorder alone'
  [[ -z $(find "$system" -name '*ioquery*') ]] || fail 'the recorder alone comes with parts of ioquery'
  check_main_job "$system/usr/bin/iorec" "$IOQUERY" --config "$config"

  scratch_dpkg --purge iorec-recorder
  left=$(find "$system" -path "$system/var/lib/dpkg" -prune -o ! -type d -print)
  [[ -z $left ]] || fail "purging left $left"
  passed 'purging leaves no file'
}

check_rpm() {
  local both
  both=$(pack rpm "$iorec" "$IOQUERY")
  rpm --dbpath "$scratch/database" --query --requires --package "$both" >requires
  expect_in requires 'libc.so.6(GLIBC_'
  rpm --root "$scratch/rpm" --dbpath /var/lib/rpm --install --nodeps --noscripts "$both"
  check_programs "$scratch/rpm/usr" --config "$scratch/rpm/etc/iorec/iorec.toml"
}

check_tarball() {
  mkdir tarball
  tar --extract --file "$(pack tarball "$iorec" "$IOQUERY")" --directory tarball --strip-components 1
  check_programs "$scratch/tarball" --config tarball/share/iorec/iorec.toml
}

check_debs
check_rpm
check_tarball
