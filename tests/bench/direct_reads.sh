# shellcheck shell=bash
# Takes a number of reads. per_read prints the instructions that each costs, and $untraced is that with no tracer.
reads=$1
source ./lib.sh

new_null_device irqmode=0 size=65536
per_read() {
  fio --name=load --filename="/dev/$device" --direct=1 --rw=randread --bs=4k --number_ios="$reads" \
    --norandommap --gtod_reduce=1 --minimal | awk -F';' '{printf "%d\n", 1e9 / $8}'
}
untraced=$(per_read)
echo "untraced: $untraced"
