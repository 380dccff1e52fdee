# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

GUEST_PROGRAMS += $(BUILD)/obeying.bpf

$(BUILD)/obeying.bpf: userspace/tests/system/obeying.c
	@mkdir -p $(@D)
	clang-22 -target bpf -O2 -Wall -Werror -c -o $@ $<
