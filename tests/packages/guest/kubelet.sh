#!/usr/bin/env bash
# Has kubelet run each *.pod in turn, as a static pod.
# shellcheck source=tests/packages/guest/shared.sh
source ./shared.sh

ip link set lo up
mount --make-rshared /
mkdir -p /etc/containerd /etc/pods
cat >/etc/containerd/config.toml <<CONFIG
version = 2
plugins."io.containerd.grpc.v1.cri".sandbox_image = "localhost/pause:1"
CONFIG
cat >/etc/kubelet.yaml <<CONFIG
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: /etc/pods
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
enableServer: false
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
resolvConf: ""
CONFIG

in_background containerd containerd
await test -S /run/containerd/containerd.sock
ctr --namespace k8s.io images import ./*.oci.tar >/dev/null
ctr --namespace k8s.io images import --base-name localhost/pause pause.tar >/dev/null
in_background kubelet ./kubelet --config /etc/kubelet.yaml --hostname-override node-7

cp reader.json /etc/pods
has_read() { grep -rqs 'records out' /var/log/pods/payments_*; }
await has_read 2>/dev/null || await has_read

is_recording() { grep -rqs 'stderr F recording' /var/log/pods/*_"$(jq -r .metadata.name "$pod")"-node-7_*; }
has_stopped() { ! pgrep --exact iorec >/dev/null; }
for pod in *.pod; do
  cp "$pod" /etc/pods
  # On a busy host, that can take longer than one wait.
  await is_recording 2>/dev/null || await is_recording || { tail /var/log/pods/*/*/* && exit 1; }
  cause_incident
  note_confinement "${pod%.pod}"
  # The other pod reads once a second, and a title takes a moment to be read.
  sleep 3
  rm "/etc/pods/$pod"
  await has_stopped
  keep_ring "${pod%.pod}"
done
