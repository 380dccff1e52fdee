# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

.PHONY: lab-programs
lab-programs: $(BUILD)/bin/lab-check-provider $(BUILD)/bin/lab-fault $(BUILD)/bin/lab-tsc-rate

$(BUILD)/bin/lab-tsc-rate: scripts/ridgelab/tsc_rate.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++20 -Wall -Wextra -Werror -O1 -o $@ $<

$(BUILD)/bin/lab-check-provider: scripts/ridgelab/guest/check_provider.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++20 -Wall -Wextra -Werror $(CXXFLAGS) $(LDFLAGS) -o $@ $< -Wl,--as-needed -libverbs

# Linked statically, because loading libraries is slow under emulation.
$(BUILD)/bin/lab-fault: scripts/ridgelab/guest/lab_fault.cpp scripts/ridgelab/guest/lab_fault.hpp
	@mkdir -p $(@D)
	$(CXX) -std=c++20 -Wall -Wextra -Werror -O1 -c -o $(BUILD)/lab-fault.o $<
	$(CXX) -static -s -o $@ $(BUILD)/lab-fault.o

# For arm64 guests. Their libraries are in the tree's second root, and the headers are the native ones.
ARM64_LIBRARIES := /opt/arm64/usr/lib/aarch64-linux-gnu
ARM64_MAKE = $(MAKE) BUILD=$(BUILD)/arm64 CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++ \
	LDFLAGS='-L$(ARM64_LIBRARIES) -Wl,-rpath-link=$(ARM64_LIBRARIES)'

.PHONY: arm64-programs arm64-tests
arm64-programs:
	+$(ARM64_MAKE) provider $(BUILD)/arm64/bin/lab-check-provider

arm64-tests: arm64-programs
	+$(ARM64_MAKE) $(addprefix $(BUILD)/arm64/bin/ridge-,datacheck verbs-test)
