# ioquery builds in about 4 minutes unoptimised and 25 optimised, on two cores. So demo and test
# use the former, and install and bench the latter. The recorder is always optimised.
TARGET := $(or $(CARGO_TARGET_DIR),target)
PREFIX ?= $(HOME)/.local

GUEST_KERNELS := 5.10 6.1 6.1-rt 6.12 newest arm64 5.10-arm64
GUEST_PACKAGES := qemu-system-arm qemu-system-x86 busybox-static cpio kmod xz-utils
TEST_PACKAGES := $(GUEST_PACKAGES) bcache-tools bindfs blktrace bpftrace bsdutils btrfs-progs cryptsetup-bin curl dmsetup \
	e2fsprogs etcd-client etcd-server fio iproute2 linux-perf lvm2 mdadm mount openssl podman postgresql procps \
	prometheus python3 rocksdb-tools sg3-utils socat trace-cmd util-linux xfsprogs zstd
SHELL_SCRIPTS := .ci/run $(wildcard scripts/* samples/*.sh samples/incidents/*.sh tests/guest* tests/scenarios/*.sh tests/bench/*.sh) \
	tests/notebooks/environment.sh $(wildcard tests/accuracy/*.sh packaging/deb/p*)

# Cargo builds dependencies again for each selection of packages that changes their features. So
# there are just two: the packages that link DataFusion, as `build` made it, and all the others.
ENGINE_PACKAGES := ioquery ioquery-python iorec-analysis iorec-viewer iorec-web
TEST_ENGINE := cargo test --locked --no-fail-fast $(addprefix --package ,$(ENGINE_PACKAGES))
TEST_OTHERS := cargo test --locked --no-fail-fast --workspace $(addprefix --exclude ,$(ENGINE_PACKAGES))

.PHONY: demo quick test test-unit test-tools test-kernels test-matrix test-notebooks incidents accuracy test-spark \
	lint lint-layout ebpf bench soak install recorder arm64-recorder debug-ioquery build release \
	guest-programs test-programs lint-programs toolchain

demo: build
	scripts/demo $(TARGET)/release/iorec $(TARGET)/debug/ioquery

# It needs no guest and no test program. It leaves the two slowest to test-unit: the
# stored releases, and pairing across every cut between segments.
quick: lint-layout
	$(TEST_ENGINE) --lib --bins --test text -- --skip where_segments_are_cut
	$(TEST_OTHERS)

# Two suites at once would keep each other's guests off the CPU, so this is no list of prerequisites.
test:
	$(MAKE) --jobs=1 test-unit test-tools test-notebooks test-static test-kernels

test-unit: toolchain
	$(TEST_ENGINE)
	$(TEST_OTHERS)

test-tools: debug-ioquery test-programs
	$(TEST_OTHERS) --test tools

# With ONLY=TEXT, these two run just the tests whose names contain it.
test-kernels: build arm64-recorder test-programs
	$(TEST_OTHERS) --test kernels -- $(ONLY)

incidents: build test-programs
	$(TEST_OTHERS) --test incidents -- $(ONLY)

# Every scenario and incident that runs in a guest, on each of these kernels.
KERNELS ?= $(GUEST_KERNELS)
test-matrix: build arm64-recorder test-programs
	for version in $(filter %arm64,$(KERNELS)); do scripts/install-scsi-debug $$version || exit; done
	IOREC_KERNELS='$(KERNELS)' $(TEST_OTHERS) --test kernels --test incidents -- $(ONLY)

# Runs that KEEP already has are judged again, and not recorded again.
SEEDS ?= 1-104
ACCURACY = python3 -B tests/accuracy/accuracy.py $(1) --seeds $(SEEDS) $(if $(JOBS),--jobs $(JOBS)) "$$runs"
accuracy: build guest-programs
	runs="$(KEEP)"; [ -n "$$runs" ] || { runs=$$(mktemp -d); trap 'rm -rf "$$runs"' EXIT; }; \
		$(call ACCURACY,record) --iorec $(TARGET)/release/iorec && \
		$(call ACCURACY,judge) --ioquery $(TARGET)/debug/ioquery

test-notebooks: debug-ioquery
	scripts/test-notebooks $(TARGET)/debug/ioquery

.PHONY: wheel
wheel: toolchain
	scripts/build-wheel release $(TARGET)/wheels

test-spark: build
	scripts/test-spark $(TARGET)/debug/ioquery

lint: lint-layout lint-programs
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --workspace --test tools --test kernels --test incidents -- -D warnings
	scripts/ebpf lint
	scripts/ebpf check
	for folder in web tests/browser; do npm --prefix $$folder run --silent types || exit; done
	scripts/lint-python
	shellcheck --external-sources --source-path=tests/scenarios:tests/accuracy:tests/bench $(SHELL_SCRIPTS)

lint-layout: toolchain
	cargo fmt --all --check
	cargo run --locked --package check-imports

ebpf: toolchain
	scripts/ebpf build

# It times diagnose and report beside those of this commit. With none, it spares that build.
EARLIER ?= bd00460
bench: release
	scripts/install-packages $(TEST_PACKAGES) time
	earlier=$(if $(EARLIER),$$(scripts/build-earlier $(EARLIER))) && EARLIER=$$earlier tests/bench/run.sh $(TARGET)/release

soak: build
	scripts/install-packages $(TEST_PACKAGES)
	tests/bench/run.sh $(TARGET)/release soak

install: release
	install -D --target-directory $(DESTDIR)$(PREFIX)/bin $(TARGET)/release/iorec $(TARGET)/release/ioquery

# Built by itself, the recorder links neither Arrow nor the codecs that only ioquery needs.
recorder: toolchain
	cargo build --locked --release --package iorec

arm64-recorder: toolchain
	scripts/build-static aarch64 >/dev/null

debug-ioquery: toolchain
	cargo build --locked --package ioquery

build: recorder debug-ioquery

release: recorder
	cargo build --locked --release --package ioquery

guest-programs:
	scripts/install-packages $(TEST_PACKAGES)
	for version in $(GUEST_KERNELS); do scripts/install-kernel $$version >/dev/null || exit; done
	scripts/install-arm64-system >/dev/null

test-programs: guest-programs
	scripts/install-cluster >/dev/null
	scripts/install-runtimes
	scripts/install-s3-server
	scripts/install-python notebooks wheel
	scripts/install-browser

lint-programs: toolchain
	scripts/install-packages shellcheck
	scripts/install-browser
	scripts/ebpf install
	scripts/install-python lint

toolchain:
	@command -v cargo >/dev/null || { echo 'Install Rust 1.95 or later first: see https://rustup.rs' >&2; exit 1; }
	@command -v cc >/dev/null || scripts/install-packages gcc libc6-dev
	@command -v npm >/dev/null || scripts/install-packages nodejs npm

include packaging/packages.mk
