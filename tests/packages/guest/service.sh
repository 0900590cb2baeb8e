#!/usr/bin/env bash
# Starts systemd with no other service, and takes each package through its life.
# shellcheck source=tests/packages/guest/shared.sh
source ./shared.sh

# This copy of the host's root must not start the host's services, or forbid ours.
rm -rf /etc/systemd/system/* /usr/sbin/policy-rc.d
for unit in {sysinit,basic,local-fs,network-online}.target; do
  printf '[Unit]\nDefaultDependencies=no\n' >"/etc/systemd/system/$unit"
done
rm -rf /lib/systemd/system/*.wants /lib/systemd/system-generators
# Reading the host's list of files, and running its triggers, would take minutes under emulation.
mount -t tmpfs dpkg /var/lib/dpkg
unshare --pid --fork --mount-proc env container=test /lib/systemd/systemd --unit=basic.target >systemd.log 2>&1 &
await test -S /run/systemd/private
manager=$(pgrep --parent $!)
inside() { nsenter --target "$manager" --pid --mount --wdns=/run/folder "$@"; }
inside systemctl start systemd-journald

note_state() { fact "$1" "$(inside systemctl is-enabled iorec || true) $(inside systemctl is-active iorec || true)"; }
run_id() { inside systemctl show --value --property InvocationID iorec; }

start_and_record() {
  note_state "$1 installed"
  echo 'keep = "64MiB"' >>/etc/iorec/iorec.toml
  inside systemctl enable --quiet --now iorec || { inside journalctl --no-pager --lines 30 && exit 1; }
  note_state "$1 enabled"
  cause_incident
}

# upgrade KIND COMMAND...
upgrade() {
  local before
  before=$(run_id)
  inside "${@:2}" >>"$1.log" 2>&1
  note_state "$1 upgraded"
  fact "$1 runs" "$({ echo "$before" && run_id; } | sort -u | wc -l)"
  fact "$1 setting" "$(tail -n 1 /etc/iorec/iorec.toml)"
}

# remove KIND COMMAND...
remove() {
  inside "${@:2}" >>"$1.log" 2>&1
  fact "$1 left" "$({ pgrep --list-name --exact iorec || true; find /etc/systemd /usr/lib/systemd/system -name 'iorec*'; } | xargs)"
  keep_ring "$1"
}

inside dpkg --install ./*.deb >deb.log
start_and_record deb
upgrade deb dpkg --install ./*.deb
remove deb dpkg --purge iorec-recorder

# Debian's rpm does not know that Debian has a shell.
inside rpm --install --nodeps ./*.rpm >rpm.log 2>&1
start_and_record rpm
# Reinstalling the same release would not run the scripts of the one that goes.
upgrade rpm rpm --upgrade --nodeps next/*.rpm
remove rpm rpm --erase iorec-recorder

tar --extract --file ./*.tar.gz --directory /usr/local --strip-components 1 --no-overwrite-dir
install -D -m 644 --target-directory /etc/iorec /usr/local/share/iorec/iorec.toml
inside systemctl daemon-reload
start_and_record tarball
inside systemctl stop iorec
keep_ring tarball
