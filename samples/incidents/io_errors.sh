#!/usr/bin/env bash
# A scan meets bad sectors, from 2048 to 2079.
source ./stage.sh

new_disk 1000 badblocks=+2048-2079
start_recorder io_errors --device nullb0
as scan dd if=/dev/nullb0 of=/dev/null bs=4k count=512 iflag=direct conv=noerror status=none 2>/dev/null || true
stop_recorder
