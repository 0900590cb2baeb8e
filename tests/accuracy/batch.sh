#!/usr/bin/env bash
# Stages the draws in the folders seed-*, one after another. That halves the work of a guest for
# each, as the emulator translates each program once. It ends early if a draw leaves anything behind.
set -euo pipefail
shopt -s nullglob

# Errors would be printed on a slow console.
echo 1 >/proc/sys/kernel/printk

for folder in seed-*; do
  (cd "$folder" && exec bash run.sh &>log)
  for setting in ratio=20 background_ratio=10 expire_centisecs=3000 writeback_centisecs=500; do
    echo "${setting#*=}" >"/proc/sys/vm/dirty_${setting%=*}"
  done
  units=(/sys/fs/cgroup/*.service)
  ((${#units[@]} == 0)) || rmdir "${units[@]}"
  echo -cpu >/sys/fs/cgroup/cgroup.subtree_control
  left=(/sys/block/{sd,dm-,md,nullb}* /srv/* /mnt/*)
  ((${#left[@]} == 0)) || exit
done
