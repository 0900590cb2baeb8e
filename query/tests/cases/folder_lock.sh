#!/usr/bin/env bash
# A scan lists a cold folder on XFS over a slow volume, under the folder's lock. A mailer waits to deliver into it.
source ./stage.sh

new_disk 500
new_delayed_device data nullb0 0 0 0
mount_xfs "$device"
mkdir /srv/spool
seq -f "/srv/spool/%0200g" 1 1200 | xargs touch
sync
set_delays data nullb0 40 0 0
start_recorder folder_lock
as mailer bash -c 'while ((SECONDS < 6)); do : >"/srv/spool/new$((count++))"; read -rt 0.02 <> <(:) || true; done' &
for _ in 1 2 3 4; do
  echo 2 >/proc/sys/vm/drop_caches
  as scan ls -f /srv/spool >/dev/null
done
wait $!
stop_recorder
