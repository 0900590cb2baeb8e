# shellcheck shell=bash
# One member of etcd on loopback, and clients that put keys at a steady rate.
source ./servers.sh

# start_etcd: in $folder. In a guest it is a unit of its own.
start_etcd() {
  local peers command
  read -r port peers < <(python3 -S etcd_client.py ports)
  peers=http://127.0.0.1:$peers
  command=(etcd --data-dir "$folder/etcd" --listen-peer-urls "$peers" --initial-advertise-peer-urls "$peers"
    --initial-cluster "default=$peers" --{listen,advertise}-client-urls="http://127.0.0.1:$port")
  in_guest && mkdir /sys/fs/cgroup/etcd.service
  (
    ! in_guest || echo "$BASHPID" >/sys/fs/cgroup/etcd.service/cgroup.procs
    exec "${command[@]}" 2>"$scratch/etcd.log"
  ) &
  stop_at_exit KILL $!
  await grep -qs 'serving insecure client requests' "$scratch/etcd.log"
  ETCDCTL_API=3 etcdctl --endpoints "127.0.0.1:$port" --dial-timeout 1m --command-timeout 1m put ready yes >/dev/null
}

# start_puts: it returns once they have begun. On a slow disk etcd's own commits, which no client waits
# for, lose as much time as one client does. So a guest has two.
start_puts() {
  local number
  clients=()
  for number in $(sized "1 2" 1); do
    python3 -S etcd_client.py put "$port" "$(sized 5 100)" >"$scratch/client.$number" &
    clients+=($!)
    await test -s "$scratch/client.$number"
  done
}

finish_puts() {
  kill "${clients[@]}"
  wait "${clients[@]}"
  stop_recorder
  cat "$scratch"/client.* >client.log
  cp "$scratch/etcd.log" .
  note_loss etcd
}
