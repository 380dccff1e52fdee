# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The rdma-core provider. It needs private headers that only rdma-core's source has.

ifeq ($(RDMA_CORE_SRC),)

# Without the source, plain `make` still succeeds.
provider:
	@source=$$(userspace/provider/find-rdma-core $(BUILD)/rdma-core) || \
		exit $(if $(filter provider,$(MAKECMDGOALS)),1,0); \
	$(MAKE) --no-print-directory provider RDMA_CORE_SRC="$$source"

else

PROVIDER_HEADERS := $(BUILD)/provider/include
# Its name holds the source's path, so that another source is staged afresh.
PROVIDER_STAGED := $(PROVIDER_HEADERS)/from$(subst /,-,$(abspath $(RDMA_CORE_SRC)))
PROVIDER_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard userspace/provider/*.cpp))
# rdma-core's headers need <stdatomic.h>, and so C++23. Its structures are used through each other's types.
PROVIDER_CXXFLAGS := -std=gnu++23 -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti -fno-strict-aliasing \
	-Wno-missing-field-initializers -isystem $(PROVIDER_HEADERS)

provider: $(BUILD)/provider/libridge-rdmav34.so

$(PROVIDER_STAGED): userspace/provider/stage_headers.py $(wildcard $(RDMA_CORE_SRC)/CMakeLists.txt)
	rm -rf $(@D)
	python3 $< $(RDMA_CORE_SRC) $(@D)
	@touch $@

$(PROVIDER_OBJECTS): $(BUILD)/%.o: %.cpp $(PROVIDER_STAGED)
	@mkdir -p $(@D)
	$(CXX) $(PROVIDER_CXXFLAGS) $(RIDGE_CXXFLAGS) $(CPPFLAGS) $(CXXFLAGS) -c $< -o $@

# Linked as C, with nothing left undefined: any use of libstdc++ fails here.
$(BUILD)/provider/libridge-rdmav34.so: $(PROVIDER_OBJECTS)
	@mkdir -p $(@D)
	$(CC) -shared -Wl,-z,defs $(LDFLAGS) $^ -libverbs -o $@

-include $(PROVIDER_OBJECTS:.o=.d)

endif
