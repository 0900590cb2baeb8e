#!/usr/bin/env bash
# I/O from two cgroups and from oddly named processes, while another process keeps the CPUs busy.
source ./lib.sh

new_loop 64M
new_cgroup wanted
mkdir "$cgroup_folder/child"
on_exit rmdir "$cgroup_folder/child"
wanted=$cgroup wanted_folder=$cgroup_folder
fact wanted "$wanted"
new_cgroup other
fact other "$cgroup"

cp "$(command -v yes)" "$scratch/bystander"
for _ in 1 2; do
  nice "$scratch/bystander" >/dev/null &
  on_exit kill $!
done

# read_as NAME COUNT
read_as() {
  ln -sf "$(command -v dd)" "$scratch/$1"
  "$scratch/$1" if="/dev/$device" of=/dev/null bs=4k count="$2" iflag=direct status=none
}
workload() {
  in_cgroup "$wanted_folder" read_as alpha 30
  in_cgroup "$cgroup_folder" read_as beta 20
}

start_recorder all --device "$device"
workload
read_as $'\xff\e[2J\n"x' 2
read_as '=1+1' 1
# Under cgroup v2, this one has no io controller.
in_cgroup "$wanted_folder/child" read_as gamma 5
# Its name must not depend on the cgroup still being there when the recorder gets to it.
mkdir "$wanted_folder-brief"
kill -STOP "$recorder"
in_cgroup "$wanted_folder-brief" read_as brief 3
rmdir "$wanted_folder-brief"
kill -CONT "$recorder"
stop_recorder

start_recorder filtered --device "$device" --cgroup "$wanted"
workload
in_cgroup "$wanted_folder/child" read_as gamma 5
stop_recorder
