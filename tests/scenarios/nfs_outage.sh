#!/usr/bin/env bash
# A database syncs a file on NFS, whose server is away for seven seconds. It needs nfs-kernel-server.
source ./stage.sh

load -a nfsd nfsv3
ip link set lo up
mount -t tmpfs state /var/lib/nfs
touch /var/lib/nfs/{etab,rmtab}
mount -t nfsd nfsd /proc/fs/nfsd
mount -t tmpfs export /mnt
exportfs -o rw,no_root_squash,fsid=1,insecure 127.0.0.1:/mnt
rpcbind
rpc.mountd
rpc.nfsd --host 127.0.0.1 -N 4 2
mount -t nfs -o vers=3,nolock 127.0.0.1:/mnt /srv

start_recorder nfs_outage
start_job database /srv/log 11 --direct=0 --rw=write --size=1M --fdatasync=1 --thinktime=100ms --fallocate=none
await test -s /mnt/log
sleep 1
rpc.nfsd 0
sleep 7
rpc.nfsd --host 127.0.0.1 -N 4 2
await_jobs
stop_recorder
trap - EXIT
