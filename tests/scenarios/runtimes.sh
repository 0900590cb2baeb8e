#!/usr/bin/env bash
# A container of each of Debian's Podman, Docker and containerd reads from a disk, and is removed.
source ./lib.sh
PATH=$(realpath runtimes/usr/bin):$(realpath runtimes/usr/sbin):$PATH

echo +io +memory >/sys/fs/cgroup/cgroup.subtree_control
new_fast_device
for folder in /var /tmp /opt /etc/docker /etc/cni; do [[ ! -d $folder ]] || mount -t tmpfs none $folder; done
mkdir -p /var/tmp /tmp/image/bin
ln -s /run /var/run
cp /bin/busybox /tmp/image/bin/
# reading COUNT: it stays for long enough to be looked for.
reading() { echo "/bin/busybox dd if=/dev/$device of=/dev/null bs=4k count=$1 iflag=direct status=none; /bin/busybox sleep 2"; }

in_background containerd containerd
await test -S /run/containerd/containerd.sock
# It would otherwise make /etc/docker, and a guest cannot.
echo '{"deprecated-key-path": "/var/tmp/key.json"}' >/var/tmp/daemon.json
DOCKER_RAMDISK=1 in_background docker dockerd --config-file /var/tmp/daemon.json --containerd /run/containerd/containerd.sock \
  --storage-driver vfs --bridge none --iptables=false --exec-opt native.cgroupdriver=cgroupfs
start_recorder rec --device "$device" --probes block --rotate 1h

podman --storage-driver vfs --cgroup-manager cgroupfs --events-backend none --runtime runc run --rm --name invoicer \
  --network none --device "/dev/$device" --rootfs /tmp/image /bin/busybox sh -c "$(reading 3)"

# The annotations are those that containerd's CRI plugin would give.
id=$(printf %064d 7)
ctr --namespace k8s.io run --rm --no-pivot --device "/dev/$device" --cgroup "/kubepods/pod$(printf %032d 8)/$id" \
  --annotation=io.kubernetes.cri.{sandbox-namespace=payments,sandbox-name=api-7d9f,container-name=app} \
  --rootfs /tmp/image "$id" /bin/busybox sh -c "$(reading 5)"

await docker version >/dev/null 2>&1
tar -C /tmp/image -c bin | docker import - busybox >/dev/null
docker run --rm --name mailer --network none --device "/dev/$device" busybox /bin/busybox sh -c "$(reading 4)"
stop_recorder
