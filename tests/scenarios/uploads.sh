#!/usr/bin/env bash
# Uploads to a collector, to S3 and to a folder, through outages and stalls. All is on loopback.
source ./lib.sh
# No check of this scenario needs every completion, so a withheld one must excuse no failure.
unset WITNESS
# SeaweedFS can keep every core busy for minutes, which would spoil the times of the test beside this one.
renice --priority 19 --pid $$ >/dev/null

new_loop 256M
start_load --rate_iops=2000
port=$((20000 + RANDOM % 1000 * 10))
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=collector -keyout key.pem -out cert.pem \
  -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE 2>/dev/null
printf 'a-secret\r\n' >token
start_collector() {
  in_background collector ./iorec collect --listen "127.0.0.1:$port" --out collected --token-file token \
    --tls-cert cert.pem --tls-key key.pem
}
to_collector=(--device "$device" --rotate 200ms --upload "https://127.0.0.1:$port" --tls-ca cert.pem)
await_sent() { await has upload_sent_segments_total -ge $(($(figure upload_sent_segments_total) + 2)); }
# survive START_SERVER: a server that stalls, and then one that is gone for a while.
survive() {
  await_sent
  kill -STOP "$job"
  await has upload_failing -eq 1
  await_segments 2
  kill -CONT "$job"
  await has upload_failing -eq 0
  kill -KILL "$job"
  await has upload_failing -eq 1
  await_segments 5
  "$1"
  await has upload_failing -eq 0
}

start_collector
IOREC_TOKEN=a-secret start_recorder web --host-name web "${to_collector[@]}"
survive start_collector
# A new run sends what the last one could not.
kill -KILL "$job"
await_segments 3
kill -KILL "$recorder"
wait "$recorder" 2>/dev/null || true
rm "$scratch/web.log"
start_collector
start_recorder web --host-name web "${to_collector[@]}" --token-file token
stop_recorder

start_recorder pinned --host-name pinned "${to_collector[@]}" --token-file token --upload-only-snapshots
await_segments 4
cp -r "$(./iorec snapshot --out "$scratch/pinned" --last 300ms)" snapshot
await_segments 2
stop_recorder
IOREC_TOKEN=wrong outcome wrong_token ./iorec record --out "$scratch/wrong" "${to_collector[@]}" --duration 300ms

kill "$job"
start_recorder small --host-name small "${to_collector[@]}" --token-file token --keep-for 1s
await has upload_dropped_segments_total -ge 3
start_collector
await has upload_failing -eq 0
stop_recorder

mkdir "$scratch/target"
mount -t tmpfs target "$scratch/target"
on_exit umount "$scratch/target"
start_recorder copied --host-name copied --device "$device" --rotate 200ms --upload "file://$scratch/target"
await_sent
# The folder beneath the mount is no substitute for it.
mkdir "$scratch/away"
mount --bind "$scratch/target" "$scratch/away"
on_exit umount "$scratch/away"
umount --lazy "$scratch/target"
await has upload_failing -eq 1
mount --bind "$scratch/away" "$scratch/target"
await has upload_failing -eq 0
stop_recorder
cp -r "$scratch/target" .

export AWS_ENDPOINT_URL=http://127.0.0.1:$((port + 1)) AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test-secret
export AWS_REGION=us-east-1 AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null NO_PROXY=127.0.0.1
unset AWS_PROFILE AWS_SESSION_TOKEN AWS_ENDPOINT_URL_S3 AWS_ENDPOINT
echo '{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
  "credentials": [{"accessKey": "test", "secretKey": "test-secret"}]}]}' >s3.json
s3() {
  curl --silent --fail --noproxy '*' --max-time 10 --aws-sigv4 aws:amz:us-east-1:s3 --user test:test-secret \
    --header x-amz-content-sha256:UNSIGNED-PAYLOAD --request "$1" "$AWS_ENDPOINT_URL/$2" >/dev/null
}
start_s3() {
  mkdir -p "$scratch/s3"
  in_background s3 ./weed -logtostderr server -dir="$scratch/s3" -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
    -s3 -s3.config=s3.json -s3.port=$((port + 1)) -s3.port.iceberg=0 -master.port=$((port + 2)) \
    -volume.port=$((port + 3)) -filer.port=$((port + 4)) -master.volumeSizeLimitMB=16 -volume.max=20 \
    -filer.localSocket="$scratch/filer.socket" -s3.localSocket="$scratch/s3.socket"
}
start_s3
await s3 PUT evidence
to_s3=(--device "$device" --rotate 200ms --upload s3://evidence/fleet)
start_recorder one --host-name one "${to_s3[@]}"
survive start_s3
await has upload_backlog_segments -le 1
stop_recorder
start_recorder two --host-name two "${to_s3[@]}"
await_segments 4
stop_recorder

totals='SELECT host, count(*), sum(bytes), sum(q2c_ns) FROM io GROUP BY host ORDER BY host'
mkdir both && cp -r one two both
./ioquery sql both "$totals" --format csv >local.csv
./ioquery sql s3://evidence/fleet "$totals" --format csv >remote.csv
# An export grows in a bucket, and is a recording there.
./ioquery export one --out s3://evidence/tables --incremental 2>/dev/null
./ioquery export both --out s3://evidence/tables --incremental 2>/dev/null
outcome nothing_new ./ioquery export both --out s3://evidence/tables --incremental
outcome occupied ./ioquery export both --out s3://evidence/fleet
./ioquery sql s3://evidence/tables "$totals" --format csv >exported.csv
# What a query does not need, it does not miss.
for file in one/2*/*.block.parquet two/2*/*_00000000.block.parquet; do s3 DELETE "evidence/fleet/$file"; done
outcome other_host ./ioquery latency s3://evidence/fleet --host two --since 300ms --format csv
outcome only_markers ./ioquery sql s3://evidence/fleet 'SELECT count(*) FROM segments'
outcome deleted ./ioquery latency s3://evidence/fleet --host one
outcome no_bucket ./ioquery info s3://absent
