# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# One sanitized build of the model serves both GoogleTest and libFuzzer, which only clang has.

FUZZ_CXX ?= $(shell command -v ccache) clang++-22
# Without optimisation the sanitizers miss nothing, and the build takes a third of the time.
SANITIZED_CXX := $(FUZZ_CXX) $(SANITIZE) -O0 $(MODEL_CXXFLAGS) -Wno-missing-designated-field-initializers \
	-Xclang -fno-pch-timestamp -DRIDGE_CHECK_FIELDS

sanitized = $(patsubst %.cpp,$(BUILD)/instrumented/%.o,$(1))
SANITIZED_MODEL := $(call sanitized,$(MODEL_SOURCES))
MODEL_TEST_OBJECTS := $(call sanitized,$(shell find userspace/tests/model -name '*.cpp'))
MODEL_FUZZ_OBJECTS := $(call sanitized,userspace/tests/fuzz/model_fuzz.cpp \
	$(addprefix userspace/tests/model/card/,machine.cpp driver.cpp driver_queues.cpp))
SANITIZED_OBJECTS := $(sort $(SANITIZED_MODEL) $(MODEL_TEST_OBJECTS) $(MODEL_FUZZ_OBJECTS))

UNIT_TESTS += $(BUILD)/tests/model
SOAK_PACKAGES += ipxe tshark
unit-tests: $(BUILD)/bin/ridge-model-fuzz

$(BUILD)/tests/model: $(MODEL_TEST_OBJECTS) $(SANITIZED_MODEL)
	@mkdir -p $(@D)
	$(FUZZ_CXX) $(SANITIZE) $(LDFLAGS) $^ -lgmock -lgtest_main -lgtest -pthread -o $@

$(BUILD)/bin/ridge-model-fuzz: $(MODEL_FUZZ_OBJECTS) $(SANITIZED_MODEL)
	@mkdir -p $(@D)
	$(FUZZ_CXX) $(SANITIZE) -fsanitize=fuzzer $(LDFLAGS) $^ -o $@

$(SANITIZED_MODEL): private COVERAGE := -fsanitize-coverage=inline-8bit-counters,pc-table
$(SANITIZED_OBJECTS): $(BUILD)/instrumented/%.o: %.cpp
	@mkdir -p $(@D)
	$(SANITIZED_CXX) $(COVERAGE) $(PRECOMPILED) -c $< -o $@

$(eval $(call precompile,instrumented,$(SANITIZED_CXX) -fpch-instantiate-templates,$(SANITIZED_OBJECTS),gmock/gmock.h))

-include $(SANITIZED_OBJECTS:.o=.d)
