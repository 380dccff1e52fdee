# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# `make coverage [SESSIONS='NAME...']`, and the builds that count their lines.

COUNTED_MODEL_TESTS := $(patsubst %.cpp,$(BUILD)/obj/%.o,$(shell find userspace/tests/model -name '*.cpp'))

.PHONY: coverage counted-programs
coverage:
	@scripts/coverage $(SESSIONS)

# The model has one thread. The others' counters must survive races, or gcov's sums go negative.
counted-programs:
	@$(MAKE) model $(BUILD)/bin/ridge-model-test CXXFLAGS='-O1 --coverage' LDFLAGS=--coverage
	@$(MAKE) provider CXXFLAGS='-O1 --coverage -fprofile-update=atomic' LDFLAGS=--coverage
	@$(MAKE) module GCOV_PROFILE=y KCFLAGS=-fprofile-update=atomic
	@$(MAKE) guest-programs lab-programs

# The model's unit tests, on the same objects that serve the guests.
$(BUILD)/bin/ridge-model-test: $(COUNTED_MODEL_TESTS) $(filter-out %/main.o,$(MODEL_OBJECTS))
	@mkdir -p $(@D)
	$(CXX) $(LDFLAGS) $^ -lgmock -lgtest_main -lgtest -pthread -o $@

COUNTED_TEST_CXX := $(CXX) $(MODEL_CXXFLAGS) -Wno-missing-field-initializers
$(COUNTED_MODEL_TESTS): $(BUILD)/obj/%.o: %.cpp
	@mkdir -p $(@D)
	$(COUNTED_TEST_CXX) $(PRECOMPILED) -c $< -o $@

$(eval $(call precompile,model-tests,$(COUNTED_TEST_CXX),$(COUNTED_MODEL_TESTS),gmock/gmock.h))

-include $(COUNTED_MODEL_TESTS:.o=.d)
