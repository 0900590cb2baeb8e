#!/usr/bin/env bash
# As instructions.sh, for reads through libaio of which 32 are in flight.
source ./direct_reads.sh 300000 32

with_blktrace
with_iorec deep-block --probes block
with_iorec deep-lite --detail lite
with_iorec deep-all
