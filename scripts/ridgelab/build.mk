# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

.PHONY: lab-programs
lab-programs: $(BUILD)/bin/lab-check-provider

$(BUILD)/bin/lab-check-provider: scripts/ridgelab/guest/check_provider.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++20 -Wall -Wextra -Werror $(CXXFLAGS) -o $@ $< -Wl,--as-needed -libverbs
