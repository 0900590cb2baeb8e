# shellcheck shell=bash disable=SC2154,SC2034
# The drawn disks, the stack of devices on them, and its file system on /srv.

readonly scsi=/sys/module/scsi_debug/parameters

# new_storage: sets $disks, $device (the top of the stack), and where small reads and bulk I/O go: $table and $bulk.
new_storage() {
  disks=() table=/srv/table bulk=/srv/bulk
  case $file_system in
    nfs) mount_nfs && return ;;
    fuse) mount_fuse && return ;;
  esac
  new_disks
  "stack_$stack"
  case $file_system in
    raw) table=/dev/$device bulk=/dev/$device ;;
    ext4) mount_ext4 "$device" ;;
    xfs) mount_small_xfs ;;
    btrfs) mount_btrfs ;;
  esac
}

# They answer at once, until slow_down_disks.
new_disks() {
  if [[ $plant == ceiling ]]; then
    new_disk "$latency_us" mbps=8
    remove_null_disk_at_exit
    return
  fi
  disks=(sda)
  [[ $stack != mirror ]] || disks+=(sdb)
  load scsi_debug delay=0 dev_size_mb=144 lbpu=1 per_host_store=1 "add_host=${#disks[@]}"
  on_exit await rmmod scsi_debug
  load sd_mod
  for device in "${disks[@]}"; do await test -b "/dev/$device"; done
  device=sda
}

remove_null_disk_at_exit() { on_exit rmdir "/sys/kernel/config/nullb/$device"; }

stack_plain() { :; }
stack_linear() {
  new_linear_volume data "$device"
  on_exit await dmsetup remove --noudevsync data
}
# The emulator is spared a real cipher.
stack_crypt() {
  load -a dm-crypt ecb crypto_null
  new_mapped_device data "0 $(<"/sys/block/$device/size") crypt cipher_null-ecb - 0 /dev/$device 0"
  on_exit await dmsetup remove --noudevsync data
}
stack_mirror() {
  load raid1
  mdadm --create /dev/md0 --run --quiet --level=1 --raid-devices=2 --assume-clean --metadata=1.2 /dev/sd{a,b}
  on_exit mdadm --stop --quiet /dev/md0
  device=md0
}
stack_loop() {
  new_file_system ext4 "$device"
  fallocate --length 120M "$folder/image"
  new_loop 120M "$folder/image"
  losetup --direct-io=on "/dev/$device"
}

# mkfs.xfs makes one below 300 MB only for its own test suite, which it knows by these variables.
mount_small_xfs() { TEST_DIR=1 TEST_DEV=1 QA_CHECK_FS=1 mount_xfs "$device"; }

mount_btrfs() {
  load -a crypto-crc32c btrfs
  mkfs.btrfs --quiet --nodiscard --metadata single "/dev/$device" >/dev/null
  mount -o nodiscard "/dev/$device" /srv
  on_exit umount /srv
}

mount_fuse() {
  load fuse
  mount -t tmpfs export /mnt
  on_exit umount /mnt
  launch bindfs bindfs -f /mnt /srv
  server=$job
  await mountpoint -q /srv
}

# new_data PATH MEBIBYTES: unless it is the raw device.
new_data() { [[ -b $1 ]] || new_file "$@"; }

# set_queues SETTING VALUE
set_queues() {
  local disk
  for disk in "${disks[@]}"; do echo "$2" >"/sys/block/$disk/$1"; done
}

slow_down_disks() {
  ((${#disks[@]})) || return 0
  set_queues queue/scheduler "$scheduler"
  set_queues queue/max_sectors_kb 64
  set_queues device/queue_depth "$depth"
  # This driver's flushes take 50 ms.
  set_queues queue/write_cache 'write through'
  set_slowness 1
  # The module's parameters can be set while commands are under way, unlike the driver's.
  echo $((latency_us * 1000)) >$scsi/ndelay
  echo -9999 >$scsi/delay
  wander <wander.txt &
  wanderer=$!
}

# Taking everything down is then quick.
speed_up_disks() {
  ((${#disks[@]})) || return 0
  kill "$wanderer"
  echo 0 >$scsi/delay
  echo 0 >$scsi/ndelay
}

# set_slowness FACTOR
set_slowness() { echo "$1" >>"$scratch/slowness"; }

wander() {
  local seconds percent factor=1 next
  exec {changes}<"$scratch/slowness"
  while read -r seconds percent; do
    while read -r -u "$changes" next; do factor=$next; done
    echo $((latency_us * percent * factor * 10)) >$scsi/ndelay
    pause "$seconds"
  done
}

# mebibytes_in SECONDS: sets $mebibytes to what the disk moves in that time, as far as there is room.
mebibytes_in() {
  mebibytes=$(($1 * depth * 62500 / (latency_us + 1000)))
  ((mebibytes < 56)) || mebibytes=56
}
