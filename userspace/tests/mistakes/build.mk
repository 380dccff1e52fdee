# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

GUEST_PROGRAMS += $(BUILD)/bin/ridge-mistake

$(BUILD)/bin/ridge-mistake: userspace/tests/mistakes/main.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++20 -Wall -Wextra -Werror -Wno-missing-field-initializers -O1 -o $@ $< -libverbs
