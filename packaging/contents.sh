# shellcheck shell=bash
# What every kind of package holds. The scripts that make them source this.
set -euo pipefail
shopt -s inherit_errexit nullglob
umask 022
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")

fail() { echo "${0##*/}: $*" >&2 && exit 1; }
# last_commit FORMAT OTHERWISE: a source archive has no commits.
last_commit() { git -C "$root" log -1 --format="$1" 2>/dev/null || echo "$2"; }
maintainer() {
  echo "${DEBFULLNAME:-$(last_commit %an "$(id -un)")} <${DEBEMAIL:-$(last_commit %ae "$(id -un)@$HOSTNAME")}>"
}
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(last_commit %ct "$(stat --format=%Y "$root/Cargo.toml")")}
export SOURCE_DATE_EPOCH

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$root/scripts/install-packages" binutils

architecture_of() {
  case $(LC_ALL=C readelf --file-header "$1") in
  *Machine:*X86-64*) echo x86_64 ;;
  *Machine:*AArch64*) echo aarch64 ;;
  *) fail "$1 is not a program for x86_64 or aarch64" ;;
  esac
}

# choose_programs IOREC [IOQUERY]: sets $programs, $package, $version, and $architecture, which
# Debian and images call $short_architecture.
# shellcheck disable=SC2034 # The scripts use them.
choose_programs() {
  local program
  for program; do [[ -f $program && -x $program ]] || fail "$program is not a program; build it first"; done
  architecture=$(architecture_of "$1")
  [[ $(readelf --program-headers "$1") != *INTERP* ]] || fail "$1 is not static; scripts/build-static builds one that is"
  declare -gA programs=([iorec]=$1)
  package=iorec-recorder
  if (($# == 2)); then
    [[ $architecture == "$(uname -m)" && $(architecture_of "$2") == "$architecture" ]] ||
      fail "ioquery is packed only on a machine of its architecture, with an iorec of the same"
    programs[ioquery]=$2 package=iorec
  fi
  if [[ $architecture == x86_64 ]]; then short_architecture=amd64; else short_architecture=arm64; fi

  emulator=() strip=strip
  if [[ $architecture != "$(uname -m)" ]]; then
    "$root/scripts/install-packages" qemu-user "binutils-${architecture/_/-}-linux-gnu"
    emulator=("qemu-$architecture") strip=$architecture-linux-gnu-strip
  fi
  version=$(run iorec --version | cut -d' ' -f2)
}

# run PROGRAM ARGUMENT...
run() { "${emulator[@]}" "${programs[$1]}" "${@:2}"; }

# add_programs PREFIX_FOLDER
add_programs() {
  local name
  for name in "${!programs[@]}"; do
    install -D --strip --strip-program "$strip" "${programs[$name]}" "$1/bin/$name"
  done
}

# add_help PREFIX_FOLDER ZSH_FOLDER_NAME
add_help() {
  local name share=$1/share
  mkdir -p "$share"/{man/man1,bash-completion/completions,"zsh/$2",fish/vendor_completions.d}
  for name in "${!programs[@]}"; do
    run "$name" manual "$share/man/man1" >/dev/null
    run "$name" completions bash >"$share/bash-completion/completions/$name"
    run "$name" completions zsh >"$share/zsh/$2/_$name"
    run "$name" completions fish >"$share/fish/vendor_completions.d/$name.fish"
  done
  gzip -9n "$share"/man/man1/*
}

# add_service PREFIX_FOLDER INSTALLED_PREFIX
add_service() {
  local file
  mkdir -p "$1/lib/systemd/system"
  sed "s|=/usr/local/bin/|=$2/bin/|; /^Description=/a Documentation=man:iorec(1)" \
    "$root/packaging/iorec.service" >"$1/lib/systemd/system/iorec.service"
  for file in "$root"/packaging/prometheus/*; do
    [[ $file == *.test.yml ]] || install -D -m 644 --target-directory "$1/share/iorec/prometheus" "$file"
  done
}

# add_settings FOLDER
add_settings() { install -D -m 644 --target-directory "$1" "$root/packaging/iorec.toml"; }

# The libraries are linked in, and their licences ask that their notices travel with them.
library_notices() {
  local name release licence file names=("${!programs[@]}")
  cargo tree --quiet --locked --manifest-path "$root/Cargo.toml" "${names[@]/#/--package=}" \
    --target "$architecture-unknown-linux-musl" --edges normal,no-proc-macro --prefix none --format '{p} {l}' |
    sed '/^$/d; / (\//d; s/ (\*)$//' | LC_ALL=C sort -u |
    while read -r name release licence; do
      printf '==== %s %s: %s\n\n' "$name" "$release" "$licence"
      for file in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$name-${release#v}"/{LICEN[CS]E,NOTICE,COPY}*; do
        [[ ! -f $file ]] || printf '%s\n\n' "$(<"$file")"
      done
    done
}

# add_licences PREFIX_FOLDER
add_licences() {
  local doc=$1/share/doc/$package
  mkdir -p "$doc"
  cat "$root/packaging/copyright" "$root/LICENSE-MIT" >"$doc/copyright"
  library_notices | gzip -9n >"$doc/libraries.gz"
}

# archive FOLDER MEMBER...: the same files always give the same bytes.
archive() {
  tar --create --sort name --owner 0 --group 0 --numeric-owner --mtime "@$SOURCE_DATE_EPOCH" --directory "$@"
}
