#!/usr/bin/env bash
# kubelet runs the DaemonSet's pod on containerd, as it is and without SYS_ADMIN.
#
#   kubelet.sh KERNEL
# shellcheck source=tests/packages/lib.sh
source "$(dirname "$0")/lib.sh"
need apparmor busybox-static containerd runc umoci
ln -s "$("$root/scripts/install-kubernetes")/kubelet" .

pack image "$(static_recorder x86_64)" "$(static_recorder aarch64)" >/dev/null
# With no API server there are no secrets, and the guest has no network to give a pod.
daemonset_pod | jq '.spec.hostNetwork = true | del(.spec.containers[0].env[] | select(.valueFrom.secretKeyRef))' >as_shipped.pod
jq '.metadata.name = "lesser" | .spec.containers[0].securityContext.capabilities.add -= ["SYS_ADMIN"]' \
  as_shipped.pod >without_sys_admin.pod

# Every pod has a container that only waits.
umoci init --layout pause
umoci new --image pause:1
umoci insert --rootless --image pause:1 /bin/busybox /busybox
umoci config --image pause:1 --config.entrypoint=/busybox --config.cmd=sleep --config.cmd=1d
tar --create --file pause.tar --directory pause .
jq --null-input '{apiVersion: "v1", kind: "Pod", metadata: {name: "api", namespace: "payments"}, spec: {hostNetwork: true,
  terminationGracePeriodSeconds: 0, containers: [{name: "app", image: "localhost/pause:1", securityContext: {privileged: true},
  command: ["/busybox", "sh", "-c", "while /busybox dd if=/dev/nullb0 of=/dev/null count=1 iflag=direct; do /busybox sleep 1; done"]}]}}' >reader.json

on_machine "$1" kubelet
for name in as_shipped without_sys_admin; do
  check_incident $name
  check_confinement $name cri-containerd.apparmor.d
  expect "the name of the pod that reads in $name" \
    "$(answer $name "SELECT DISTINCT workload FROM io WHERE pod_namespace = 'payments'")" 'payments/api-node-7 (container app)'
done
