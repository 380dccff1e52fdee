# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

MODEL_TEST_SOURCES := $(shell find userspace/tests/model -name '*.cpp')
MODEL_TEST_OBJECTS := $(patsubst %.cpp,$(BUILD)/sanitized/%.o,$(MODEL_TEST_SOURCES) $(MODEL_SOURCES))

UNIT_TESTS += $(BUILD)/tests/model
SOAK_PACKAGES += tshark

$(BUILD)/tests/model: $(MODEL_TEST_OBJECTS)
	@mkdir -p $(@D)
	$(CXX) $(SANITIZE) $(LDFLAGS) $^ -lgmock -lgtest_main -lgtest -pthread -o $@

# Without optimisation the sanitizers miss nothing, and the build takes a third of the time.
$(MODEL_TEST_OBJECTS): $(BUILD)/sanitized/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) $(SANITIZE) -O0 $(MODEL_CXXFLAGS) $(PRECOMPILED) -c $< -o $@

$(eval $(call precompile,sanitized,$(CXX) $(SANITIZE) -O0 $(MODEL_CXXFLAGS),$(MODEL_TEST_OBJECTS),gmock/gmock.h))

-include $(MODEL_TEST_OBJECTS:.o=.d)
