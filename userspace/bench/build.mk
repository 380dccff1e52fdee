# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The native benchmark, and a provider built as Debian builds the stock ones.

BENCH_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard userspace/bench/*.cpp))
BENCH_GUEST := build/lab/bin/ridge-control-path,build/lab/bin/ridge-object-costs,build/lab/obeying.bpf,job-programs
DEBIAN_FLAGS = $(shell DEB_BUILD_MAINT_OPTIONS=hardening=+all dpkg-buildflags --get $(1))

# `make test` holds the instruction counts under their ceilings.
UNIT_TESTS += bench-programs

.PHONY: bench bench-programs job-programs hardened-provider
bench:
	@scripts/lab exec --test-tools --kernel latest --build module -- true
	@scripts/lab exec --test-tools --build bench-programs,model,module,lab-programs,$(BENCH_GUEST) -- \
		sh -c 'python3 -B userspace/bench/datapath.py && python3 -B userspace/bench/guest_costs.py'

bench-programs: $(BUILD)/bin/ridge-bench hardened-provider

hardened-provider: provider
	@$(MAKE) --no-print-directory provider BUILD=$(BUILD)/hardened PROVIDER_HEADERS=$(PROVIDER_HEADERS) \
		$(foreach flags,CPPFLAGS CXXFLAGS LDFLAGS,$(flags)='$(call DEBIAN_FLAGS,$(flags))')

# It replaces functions of the C library, for libibverbs too.
$(BUILD)/bin/ridge-bench: $(BENCH_OBJECTS)
	@mkdir -p $(@D)
	$(CXX) -rdynamic $^ -libverbs -pthread -o $@

$(BENCH_OBJECTS): $(BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++20 $(RIDGE_CXXFLAGS) -Wno-missing-field-initializers -O2 -g1 -fno-strict-aliasing -c $< -o $@

JOB_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard userspace/bench/jobs/*.cpp))
GUEST_PROGRAMS += job-programs
job-programs: $(BUILD)/bin/ridge-job $(BUILD)/libcounter.so

$(BUILD)/bin/ridge-job: $(BUILD)/userspace/bench/jobs/job.o
	@mkdir -p $(@D)
	$(CXX) $< -o $@

$(BUILD)/libcounter.so: $(BUILD)/userspace/bench/jobs/counter.o
	$(CXX) -shared $< -o $@

$(JOB_OBJECTS): $(BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++20 $(RIDGE_CXXFLAGS) -Wno-missing-field-initializers -O2 -fPIC -c $< -o $@

-include $(BENCH_OBJECTS:.o=.d) $(JOB_OBJECTS:.o=.d)
