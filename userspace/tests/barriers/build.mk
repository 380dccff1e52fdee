# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# GoogleTest for the module's barriers. It is built like ../module, but finds this folder's runtime/barrier.hpp.

BARRIER_SOURCES := userspace/tests/barriers/barriers_test.cpp $(addprefix drivers/infiniband/hw/ridge/, \
	runtime/dma.cpp core/events/router.cpp $(addprefix core/memory/,icm.cpp numbers.cpp regions.cpp runs.cpp))
BARRIER_OBJECTS := $(patsubst %.cpp,$(BUILD)/barriers/%.o,$(BARRIER_SOURCES))
UNIT_TESTS += $(BUILD)/tests/barriers

$(BARRIER_OBJECTS): $(BUILD)/barriers/%.o: %.cpp $(BUILD)/native/bindings-made
	@mkdir -p $(@D)
	$(CXX) -std=gnu++20 -fno-rtti $(RIDGE_CXXFLAGS) -Wno-missing-field-initializers -Wno-invalid-offsetof \
		-Iuserspace/tests/barriers -Iuserspace/tests -I$(MODULE_ROOT) -isystem $(MODULE_DIR) $(SANITIZE) -O0 -c $< -o $@

$(BUILD)/tests/barriers: $(BARRIER_OBJECTS) $(addprefix $(BUILD)/native/, \
		userspace/tests/module/stand_ins.o drivers/infiniband/hw/ridge/runtime/result.o)
	@mkdir -p $(@D)
	$(CXX) $(SANITIZE) -no-pie -Wl,--unresolved-symbols=ignore-in-object-files $^ -lgtest_main -lgtest -o $@

-include $(BARRIER_OBJECTS:.o=.d)
