#!/usr/bin/env bash
# Disks that say what a cloud's do, a volume of LVM, and a neighbour in one pod that holds up another.
# QEMU makes the disks. The pods' cgroups and kubelet's links are synthetic.
source ./stage.sh
# The recorder will lack the capability to lift this itself, which Linux 5.10 needs.
ulimit -l unlimited

load -a nvme virtio_scsi sd_mod dm-mod ext4 crc32c_generic
await test -b /dev/nvme0n1 -a -b /dev/sda
# QEMU's NVMe model cannot be chosen.
echo 'Amazon Elastic Block Store' >"$scratch/model"
for disk in nvme0n1 nvme0c0n1; do mount --bind "$scratch/model" /sys/block/$disk/device/model; done

lvm() { command lvm "$@" --quiet --config 'activation/udev_sync=0 activation/udev_rules=0 backup/backup=0 backup/archive=0
  devices/obtain_device_list_from_udev=0 devices/external_device_info_source="none" global/locking_dir="/run/lvm"'; }
lvm vgcreate ledger-vg /dev/sda >/dev/null
lvm lvcreate --name wal-archive --size 16M --zero n ledger-vg >/dev/null 2>&1
mkfs.ext4 -q -N 64 -E nodiscard /dev/dm-0
mount -t tmpfs var /var
mkdir -p '/var/quarterly accounts' /var/log/containers
mount /dev/dm-0 '/var/quarterly accounts'
fact mount_point "$(findmnt --task 1 --noheadings --output TARGET --source /dev/dm-0)"

# new_pod NAMESPACE POD CONTAINER DIGIT: sets $folder to the container's cgroup.
new_pod() {
  local uid=6f1c2a9e-07b4-4d35-9a11-3c5e8d2b7f4$4 id pod
  id=$(sha256sum <<<"$3") id=${id%% *}
  pod=/sys/fs/cgroup/kubepods-pod${uid//-/_}.slice folder=$pod/cri-containerd-$id.scope
  mkdir -p "$folder"
  echo +io >"$pod/cgroup.subtree_control"
  ln -s "/var/log/pods/$1_$2_$uid/$3/0.log" "/var/log/containers/$2_$1_$3-$id.log"
  fact "$3" "${folder#/sys/fs/cgroup}"
}

new_narrow_disk 2000 2
# As in a DaemonSet: no capabilities but the probes', and mounts of its own.
mv iorec iorec-itself
cat >iorec <<'END'
#!/usr/bin/env bash
exec unshare --mount bash -c 'umount /var/quarterly* &&
  exec setpriv --bounding-set -all,+bpf,+perfmon ./iorec-itself "$@"' iorec "$@"
END
chmod +x iorec
start_recorder rec --rotate 3s
new_pod payments api-7d9f storefront 1
in_cgroup "$folder" fio "${reads[@]}" --filename=/dev/nullb0 --runtime=8 --thinktime=8ms &
victim=$!
new_pod nightly dump-x2k4 snapshotter 2
in_cgroup "$folder" fio "${reads[@]}" "${deep[@]}" --filename=/dev/nullb0 --runtime=3 --bs=64k --startdelay=3
# The names must outlive the pods.
rm /var/log/containers/*
wait $victim
for disk in nvme0n1 dm-0; do as postgresql dd if=/dev/$disk of=/dev/null bs=4k count=5 iflag=direct status=none; done
stop_recorder
