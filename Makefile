# ioquery builds in about 4 minutes unoptimised and 25 optimised, on two cores. So demo and test
# use the former, and install and bench the latter. The recorder is always optimised.
TARGET := $(or $(CARGO_TARGET_DIR),target)
PREFIX ?= $(HOME)/.local

GUEST_PACKAGES := qemu-system-x86 busybox-static cpio kmod xz-utils
TEST_PACKAGES := $(GUEST_PACKAGES) blktrace bsdutils btrfs-progs curl dmsetup e2fsprogs fio mdadm mount \
	openssl python3 sg3-utils socat util-linux xfsprogs
SHELL_SCRIPTS := .ci/run $(wildcard scripts/* samples/*.sh samples/incidents/*.sh tests/guest tests/scenarios/*.sh tests/bench/*.sh) \
	tests/notebooks/environment.sh $(wildcard packaging/deb/p*)

.PHONY: demo test incidents test-spark test-packages lint ebpf bench soak install deb deb-recorder recorder build release toolchain

demo: build
	scripts/demo $(TARGET)/release/iorec $(TARGET)/debug/ioquery

test: build
	scripts/install-packages $(TEST_PACKAGES)
	scripts/install-s3-server
	scripts/install-browser
	@# By itself ioquery reuses the DataFusion that `build` made. The workspace's features would rebuild it.
	cargo test --locked --package ioquery --no-fail-fast
	cargo test --locked --workspace --exclude ioquery --no-fail-fast
	scripts/test-notebooks $(TARGET)/debug/ioquery

incidents: build
	scripts/install-packages $(TEST_PACKAGES)
	cargo test --locked --package iorec-tests --test incidents

test-spark: build
	scripts/test-spark $(TARGET)/debug/ioquery

test-packages: release
	scripts/test-packages $(TARGET)/release --cargo

lint: toolchain
	scripts/install-packages shellcheck
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --package iorec-tests --test incidents -- -D warnings
	scripts/ebpf lint
	scripts/ebpf check
	scripts/install-browser
	npm --prefix tests/browser run --silent types
	scripts/lint-python
	shellcheck --external-sources --source-path=tests/scenarios $(SHELL_SCRIPTS)

ebpf: toolchain
	scripts/ebpf build

bench: release
	scripts/install-packages $(TEST_PACKAGES) bpftrace time
	tests/bench/run.sh $(TARGET)/release

soak: build
	scripts/install-packages $(TEST_PACKAGES)
	tests/bench/run.sh $(TARGET)/release soak

install: release
	install -D --target-directory $(DESTDIR)$(PREFIX)/bin $(TARGET)/release/iorec $(TARGET)/release/ioquery

deb: release
	scripts/make-deb $(TARGET)/release $(TARGET)

deb-recorder: recorder
	scripts/make-deb $(TARGET)/release $(TARGET) iorec

# Built by itself, the recorder links neither Arrow nor the codecs that only ioquery needs.
recorder: toolchain
	cargo build --locked --release --package iorec

build: recorder
	cargo build --locked --package ioquery

release: recorder
	cargo build --locked --release --package ioquery

toolchain:
	@command -v cargo >/dev/null || { echo 'Install Rust 1.95 or later first: see https://rustup.rs' >&2; exit 1; }
	@command -v cc >/dev/null || scripts/install-packages gcc libc6-dev
