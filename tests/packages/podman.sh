#!/usr/bin/env bash
# Podman loads the image, and runs it as the DaemonSet says. Its default seccomp profile is CRI-O's source.
#
#   podman.sh KERNEL
# shellcheck source=tests/packages/lib.sh
source "$(dirname "$0")/lib.sh"
need apparmor crun podman

pack image "$(static_recorder x86_64)" >/dev/null
daemonset_pod >pod.json
jq -r '.spec as $pod | $pod.containers[0] | .securityContext as $security
  | (select($pod.hostPID) | "--pid=host"),
    "--memory=\(.resources.limits.memory | rtrimstr("i"))",
    ($security | "--user=\(.runAsUser)", "--cap-drop=\(.capabilities.drop[])", "--cap-add=\(.capabilities.add[])",
      "--read-only=\(.readOnlyRootFilesystem)", "--security-opt=label=type:\(.seLinuxOptions.type)",
      (select(.allowPrivilegeEscalation == false) | "--security-opt=no-new-privileges"),
      (select(.seccompProfile.type != "RuntimeDefault") | "--security-opt=seccomp=unconfined")),
    (.volumeMounts[] | . as $mount | $pod.volumes[] | select(.name == $mount.name)
      | "--volume=\(.hostPath.path):\($mount.mountPath):\(if $mount.readOnly then "ro" else "rw" end)"),
    "--entrypoint=\(.command[0])", .image, (.command[1:][] | sub("\\$\\(NODE_NAME\\)"; "node-7"))' pod.json >arguments
jq -r '.spec.containers[0].livenessProbe.exec.command[]' pod.json >probe

on_machine "$1" podman
check_incident podman
check_confinement podman containers-default
expect 'the status of the liveness probe' "$(fact probe)" 0
expect 'the status without SYS_ADMIN' "$(fact without_sys_admin)" 1
expect_in without_sys_admin.txt seccomp
passed 'without SYS_ADMIN this profile refuses bpf(2), and iorec says so'
