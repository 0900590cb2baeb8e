#!/usr/bin/env bash
# `cargo install` of the last commit, which takes half an hour without --debug. CARGO_TARGET_DIR lets
# it reuse a build, even a stale one of this project's crates.
#
#   cargo.sh [CARGO_INSTALL_FLAG...]
# shellcheck source=tests/packages/host.sh
source "$(dirname "$0")/host.sh"

for crate in iorec ioquery; do
  cargo install --locked --git "file://$root" --root "$scratch/cargo" "$@" "$crate"
done
check_main_job "$scratch/cargo/bin/iorec" "$scratch/cargo/bin/ioquery"
