#!/usr/bin/env bash
# The recorder has its own PID and mount namespaces, and a container writes through an overlay.
source ./lib.sh

! in_guest || load overlay
new_disk 200
mkfifo "$scratch/stop"
unshare --pid --fork --kill-child --mount-proc ./iorec record --device "$device" --vfs-min 0 --out "$scratch/rec" \
  -- cat "$scratch/stop" 2>"$scratch/rec.log" &
recorder=$! recording=rec
on_exit "jobs -p | grep -qx $recorder && kill -KILL $recorder"
await has_started

new_file_system ext4 "$device"
# It does not see the mount, so it finds ext4's module only at its next try.
follows_commits() { grep -qs jbd2_start_commit "/proc/$(pgrep --parent $recorder)"/fdinfo/*; }
await follows_commits
fact folder "$folder"
dd if=/dev/zero of="$folder/plain" bs=4k count=1 status=none
mkdir "$folder"/{lower,upper,work} "$scratch/merged"
mount -t overlay overlay -o "lowerdir=$folder/lower,upperdir=$folder/upper,workdir=$folder/work" "$scratch/merged"
on_exit umount "$scratch/merged"
new_cgroup pod
for level in pod6f1c2a9e-07b4-4d35-9a11-3c5e8d2b7f40 "crio-$(printf '%064d' 42).scope"; do
  cgroup_folder+=/$level
  mkdir "$cgroup_folder"
  on_exit rmdir "$cgroup_folder"
done
name=$'a name of more than forty bytes, with \xff and \e[2J in it'
(echo "$BASHPID" >"$cgroup_folder/cgroup.procs" &&
  exec dd if=/dev/zero of="$scratch/merged/$name" bs=1M count=2 status=none) &
wait $!
fact pid $!
fact parent $$
sync --file-system "$folder"
note_skipped_runs "$(pgrep --parent $recorder)"
echo >"$scratch/stop"
wait $recorder
cp -r "$scratch/rec" .
