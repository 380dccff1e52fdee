# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# GoogleTest for include/ridge.

INCLUDE_TEST_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard userspace/tests/include/*.cpp))
UNIT_TESTS += $(BUILD)/tests/include-test

$(INCLUDE_TEST_OBJECTS): $(BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++20 $(RIDGE_CXXFLAGS) -Wno-missing-field-initializers $(SANITIZE) -O0 -c $< -o $@

$(BUILD)/tests/include-test: $(INCLUDE_TEST_OBJECTS)
	@mkdir -p $(@D)
	$(CXX) $(SANITIZE) $^ -lgmock -lgtest_main -lgtest -o $@

-include $(INCLUDE_TEST_OBJECTS:.o=.d)
