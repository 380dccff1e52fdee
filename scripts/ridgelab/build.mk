# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

.PHONY: lab-programs
lab-programs: $(BUILD)/bin/lab-check-provider $(BUILD)/bin/lab-fault $(BUILD)/bin/lab-tsc-rate

$(BUILD)/bin/lab-tsc-rate: scripts/ridgelab/tsc_rate.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++20 -Wall -Wextra -Werror -O1 -o $@ $<

$(BUILD)/bin/lab-check-provider: scripts/ridgelab/guest/check_provider.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++20 -Wall -Wextra -Werror $(CXXFLAGS) -o $@ $< -Wl,--as-needed -libverbs

# Linked statically, because loading libraries is slow under emulation.
$(BUILD)/bin/lab-fault: scripts/ridgelab/guest/lab_fault.cpp scripts/ridgelab/guest/lab_fault.hpp
	@mkdir -p $(@D)
	$(CXX) -std=c++20 -Wall -Wextra -Werror -O1 -c -o $(BUILD)/lab-fault.o $<
	$(CXX) -static -s -o $@ $(BUILD)/lab-fault.o
