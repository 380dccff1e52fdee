# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# `make mutants [MUTANTS='NAME...']`, and a quick build of each file of the tests of include/ridge.

.PHONY: mutants
mutants: debug-kernel
	@scripts/mutants $(MUTANTS:%='%')

# Forced inlining would take most of the time.
QUICK_CXX := $(CXX) -std=c++20 -Iinclude -MMD -MP -O0 -Dalways_inline=unused
QUICK_OBJECTS := $(patsubst userspace/tests/include/%.cpp,$(BUILD)/quick/%.o,$(wildcard userspace/tests/include/*.cpp))

$(QUICK_OBJECTS): $(BUILD)/quick/%.o: userspace/tests/include/%.cpp
	@mkdir -p $(@D)
	$(QUICK_CXX) $(PRECOMPILED) -c $< -o $@

$(BUILD)/quick/%_test: $(BUILD)/quick/%_test.o $(BUILD)/quick/bench.o
	$(CXX) $^ -lgmock -lgtest_main -lgtest -o $@

$(eval $(call precompile,quick,$(QUICK_CXX),$(QUICK_OBJECTS),gmock/gmock.h))

-include $(QUICK_OBJECTS:.o=.d)
