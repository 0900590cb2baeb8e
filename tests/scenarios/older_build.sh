#!/usr/bin/env bash
# Synthetic: a kernel whose BTF denies that it has bpf_loop. Like Linux 5.15, it then gets the older
# build of the probes together with the later structs.
sed 's/BPF_FUNC_loop/BPF_FUNC_l00p/' /sys/kernel/btf/vmlinux >/dev/shm/vmlinux
mount --bind /dev/shm/vmlinux /sys/kernel/btf/vmlinux
./iorec check >check.txt
source ./matrix.sh
