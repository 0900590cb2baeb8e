#!/usr/bin/env bash
# Installs each package into an empty root, and there records an incident into a folder named after its kind.
# shellcheck source=tests/packages/guest/shared.sh
source ./shared.sh
fact architecture "$(uname -m)"

# record_in KIND COMMAND...
record_in() {
  local system=$scratch/$1
  [[ -z $(find "$system" -name '*.so*') ]]
  add_kernel_folders "$system"
  chroot "$system" "${@:2}" 2>"$scratch/$1.log" &
  await_recording "$scratch/$1.log" $!
  cause_incident
  kill -TERM $!
  wait $! || { cat "$scratch/$1.log" && return 1; }
  cp -r "$system/run/iorec" "$1"
}

# record_as_service KIND PREFIX: with the command of the unit that was installed.
record_as_service() {
  local command
  read -ra command < <(sed -n 's/^ExecStart=//p' "$scratch/$1$2/lib/systemd/system/iorec.service")
  record_in "$1" "${command[@]}"
}

mkdir -p "$scratch"/{tarball/usr/local,deb/var/lib/dpkg,rpm,image}

tar --extract --file ./*.tar.gz --directory "$scratch/tarball/usr/local" --strip-components 1 --no-overwrite-dir
install -D -m 644 --target-directory "$scratch/tarball/etc/iorec" "$scratch/tarball/usr/local/share/iorec/iorec.toml"
record_as_service tarball /usr/local

# These roots have no shell for the packages' scripts, which service.sh runs.
dpkg --root "$scratch/deb" --log /dev/null --unpack ./*.deb >/dev/null
mv "$scratch/deb/etc/iorec/iorec.toml"{.dpkg-new,}
record_as_service deb /usr

rpm --root "$scratch/rpm" --dbpath /var/lib/rpm --install --nodeps --noscripts ./*.rpm 2>rpm.log || { cat rpm.log && exit 1; }
record_as_service rpm /usr

tar --extract --file layer.tar --directory "$scratch/image"
record_in image /usr/bin/iorec record
