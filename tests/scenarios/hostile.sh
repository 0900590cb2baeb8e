#!/usr/bin/env bash
# An incident among names that are markup, SQL, a formula and a terminal's commands.
source ./lib.sh

new_disk 1000
new_file_system ext4 "$device"
new_cgroup $'<img src=x onerror=alert(1)>planted-cgroup\e[2J'
mkdir "$folder/planted-folder<"
file="$folder/planted-folder</script><!--\"'); DROP TABLE io;"$'\xe2\x80\xae'
touch "$file"
start_recorder hostile --device "$device" --host-name '=planted-host</title>{who}/../..'
writer=$(renamed '<b>planted*' dd)
write() { in_cgroup "$cgroup_folder" "$writer" if=/dev/zero of="$file" bs=4k count=64 oflag=direct conv=notrunc,nocreat status=none; }
write
fsfreeze --freeze "$folder"
on_exit fsfreeze --unfreeze "$folder"
write &
sleep 1
fsfreeze --unfreeze "$folder"
wait $!
stop_recorder
