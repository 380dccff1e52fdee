# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# GoogleTest for the module's ABI decoders and context formats: its own sources, compiled for this machine.

MODULE_ROOT := drivers/infiniband/hw/ridge
NATIVE_SOURCES := $(wildcard $(addprefix $(MODULE_ROOT)/,runtime/result.cpp core/qp_context.cpp rdma/abi/*.cpp \
	chips/*/contexts.cpp chips/connectx/ethernet_qps.cpp chips/connectx/events.cpp chips/connectx/ports.cpp \
	chips/infinihost/facets.cpp))
NATIVE_OBJECTS := $(patsubst %.cpp,$(BUILD)/native/%.o,$(NATIVE_SOURCES) $(wildcard userspace/tests/module/*.cpp))
UNIT_TESTS += $(BUILD)/tests/module

$(NATIVE_OBJECTS): $(BUILD)/native/%.o: %.cpp $(BUILD)/native/bindings-made
	@mkdir -p $(@D)
	$(CXX) -std=gnu++20 -fno-rtti $(RIDGE_CXXFLAGS) -Wno-missing-field-initializers -I$(MODULE_ROOT) \
		-isystem $(MODULE_DIR) $(SANITIZE) -O0 -c $< -o $@

# Its time is that of the bindings, which only the kernel's build can bring up to date.
$(BUILD)/native/bindings-made: module
	@mkdir -p $(@D)
	@touch -r $(MODULE_DIR)/bindings.hpp $@

# A function with no stand-in stays undefined, and crashes the test that reaches it.
$(BUILD)/tests/module: $(NATIVE_OBJECTS)
	@mkdir -p $(@D)
	$(CXX) $(SANITIZE) -no-pie -Wl,--unresolved-symbols=ignore-in-object-files $^ -lgtest_main -lgtest -o $@

-include $(NATIVE_OBJECTS:.o=.d)
