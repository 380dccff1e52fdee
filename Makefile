# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# `make` builds the module and the provider for this machine. The other targets use the lab: see
# Documentation/developing.md.

BUILD ?= build
KDIR ?= /lib/modules/$(shell uname -r)/build

CXXFLAGS ?= -O2 -g
# The lab sets RIDGE_WERROR. Elsewhere a newer compiler's warning must not stop an installation.
RIDGE_CXXFLAGS := -Iinclude -Wall -Wextra $(RIDGE_WERROR) -MMD -MP
SANITIZE := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all

# Each part adds its GoogleTest programs, and the test programs that run in a guest.
UNIT_TESTS :=
GUEST_PROGRAMS :=
# And the Debian packages that only `make soak` needs; soak-programs may use them.
SOAK_PACKAGES :=

.DELETE_ON_ERROR:
.PHONY: all module provider model unit-tests guest-programs soak-programs demo check test soak lint \
	debug-kernel clean

all: module provider

include scripts/precompile.mk
include $(wildcard drivers/infiniband/hw/ridge/build.mk userspace/*/build.mk userspace/tests/*/build.mk)

include scripts/ridgelab/build.mk packaging/build.mk

unit-tests: $(UNIT_TESTS)
guest-programs: $(GUEST_PROGRAMS)

demo:
	@scripts/demo

LAB_PYTEST := scripts/lab exec --test-tools --build model,module,provider,unit-tests,guest-programs -- \
	python3 -Bm pytest

check:
	@scripts/check

test: debug-kernel
	@$(LAB_PYTEST) -m 'not soak' $(PYTEST_FLAGS)

soak: debug-kernel
	@scripts/lab exec $(SOAK_PACKAGES:%=--package %) --test-tools --build soak-programs -- true
	@$(if $(RESUME),,rm -f build/soak-passed)
	@$(LAB_PYTEST) -m soak -p userspace.tests.resuming --passed=build/soak-passed $(PYTEST_FLAGS)

lint: debug-kernel
	@scripts/lint

debug-kernel:
	@scripts/lab exec --test-tools --kernel debug --build module -- true

clean:
	rm -rf -- '$(BUILD)'
