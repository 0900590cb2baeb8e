# shellcheck shell=bash
# PostgreSQL with its default durability, and pgbench as its client.
source ./servers.sh
PATH=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort --version-sort | tail -n 1):$PATH
export PGHOST=$scratch/sockets PGUSER=postgres

as_postgres=(env --chdir / setpriv --reuid postgres --regid postgres --clear-groups)

# start_postgres OPTION...: in $folder, on a socket of its own.
# shellcheck disable=SC2120
start_postgres() {
  install --directory --owner postgres --mode 700 "$folder/data" "$PGHOST"
  tar --extract --file cluster.tar --directory "$folder/data"
  chown -R postgres "$folder/data"
  # A backup pads and syncs a whole segment of the log, which would take a guest's disk seconds.
  ! in_guest || "${as_postgres[@]}" pg_resetwal --wal-segsize 1 "$folder/data" >/dev/null
  "${as_postgres[@]}" postgres -D "$folder/data" -k "$PGHOST" \
    -c listen_addresses= -c shared_buffers="$(sized 128MB 1GB)" "$@" 2>postgres.log &
  stop_at_exit QUIT $!
  await grep -qs 'ready to accept' postgres.log
  # A server that has run for a while has spare segments.
  ! in_guest || sql "DO 'BEGIN FOR n IN 1..6 LOOP
    PERFORM pg_logical_emit_message(false, n::text, n::text), pg_switch_wal(); END LOOP; END'; CHECKPOINT"
}

sql() { psql --no-psqlrc --quiet --set ON_ERROR_STOP=1 --command "$1"; }

# load_table MEBIBYTES: it stays dirty in the shared buffers. A row to a page makes that cheap.
load_table() {
  sql "CREATE TABLE archive (id int, pad text) WITH (fillfactor = 10, autovacuum_enabled = off);
    INSERT INTO archive SELECT id, repeat('x', 500) FROM generate_series(1, $1 * 128) id"
}

# start_pgbench: four clients that commit at a fixed rate. It returns once they do.
start_pgbench() {
  pgbench --no-vacuum --builtin simple-update --protocol prepared --client 4 --rate "$(sized 12 300)" \
    --time 300 --progress 1 --log --log-prefix "$scratch/pgbench" &>"$scratch/progress" &
  client=$!
  on_exit "jobs -p | grep -qx $client && kill $client"
  await grep -qs ^progress "$scratch/progress"
}

# finish_pgbench: a transaction's logged time includes how late it began, which is not the server's.
finish_pgbench() {
  kill -ALRM "$client"
  wait "$client"
  stop_recorder
  cp "$scratch"/pgbench.* pgbench.log
  # Each client's first transaction also prepares its statements.
  awk '$2 > 1 { took = ($3 - $7) / 1e6; printf "%.6f %.6f\n", $5 + $6 / 1e6 - took, took }' pgbench.log >client.log
  note_loss postgres
}
