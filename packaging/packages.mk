# Packages, and their tests. Those of the recorder alone are for each of ARCHITECTURES, and those
# with ioquery for this machine's.
ARCHITECTURES ?= x86_64 aarch64
SHELL_SCRIPTS += packaging/contents.sh $(wildcard tests/packages/*.sh tests/packages/guest/*.sh)

NATIVE := $(shell uname -m)
static = $(TARGET)/$(1)-unknown-linux-musl/release/iorec
KINDS := tarball deb rpm

QUICK_PACKAGE_CHECKS := schema installed:x86_64:6.12 podman:6.12
PACKAGE_CHECKS := $(QUICK_PACKAGE_CHECKS) contents installed:aarch64:arm64 lookups:6.12 \
	podman:5.10 service:5.10 service:6.12 kubelet:6.12 with_ioquery cargo

.PHONY: $(KINDS) $(KINDS:=-recorder) image recorder-packages static static-native package-programs test-static test-packages

$(KINDS): release static-native
	scripts/make-$@ $(TARGET) $(call static,$(NATIVE)) $(TARGET)/release/ioquery

$(KINDS:=-recorder): static-native
	scripts/make-$(@:-recorder=) $(TARGET) $(call static,$(NATIVE))

image: static
	scripts/make-image $(TARGET) $(foreach architecture,$(ARCHITECTURES),$(call static,$(architecture)))

recorder-packages: image
	for architecture in $(ARCHITECTURES); do for kind in $(KINDS); do \
		scripts/make-$$kind $(TARGET) $(call static,$$architecture) || exit; done; done

static: toolchain
	for architecture in $(ARCHITECTURES); do scripts/build-static $$architecture || exit; done

static-native: toolchain
	scripts/build-static $(NATIVE)

# What test-static would otherwise install as it went.
package-programs: guest-programs
	scripts/install-packages apparmor binutils ca-certificates crun dpkg-dev jq podman rpm skopeo yq
	scripts/install-kubernetes >/dev/null

test-static: debug-ioquery package-programs
	scripts/test-packages $(TARGET)/debug/ioquery $(QUICK_PACKAGE_CHECKS)

# With ONLY='CHECK...', just those.
test-packages: release package-programs
	scripts/test-packages $(TARGET)/release/ioquery $(or $(ONLY),$(PACKAGE_CHECKS))
