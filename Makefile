# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# `make` builds the module and the provider for this machine. `make demo` and `make test` use the lab.

BUILD ?= build
KDIR ?= /lib/modules/$(shell uname -r)/build

CXXFLAGS ?= -O2 -g
RIDGE_CXXFLAGS := -Iinclude -Wall -Wextra -Werror -MMD -MP
SANITIZE := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all

# Each part adds its GoogleTest programs, and the test programs that run in a guest.
UNIT_TESTS :=
GUEST_PROGRAMS :=

.DELETE_ON_ERROR:
.PHONY: all module provider model unit-tests guest-programs clean

all: module provider

include $(wildcard drivers/infiniband/hw/ridge/build.mk userspace/*/build.mk userspace/tests/*/build.mk)

include scripts/ridgelab/build.mk

unit-tests: $(UNIT_TESTS)
guest-programs: $(GUEST_PROGRAMS)

clean:
	rm -rf $(BUILD)
