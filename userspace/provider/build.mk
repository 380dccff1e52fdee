# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The rdma-core provider. It needs private headers that only rdma-core's source has.

.PHONY: provider-objects

ifeq ($(RDMA_CORE_SRC),)

# Without the source, or with one that it does not fit, plain `make` still succeeds.
provider provider-objects:
	@source=$$(userspace/provider/find-rdma-core $(BUILD)/rdma-core) && \
	$(MAKE) --no-print-directory $@ RDMA_CORE_SRC="$$source" || \
	$(if $(filter $@,$(MAKECMDGOALS)),exit 1,echo "Ridge's provider is not built, so the stock provider will serve." >&2)

else

RDMA_CORE_FOLDER := '$(subst ','\'',$(RDMA_CORE_SRC))'
RDMA_CORE_PROJECT := cat $(RDMA_CORE_FOLDER)/CMakeLists.txt 2>/dev/null
PROVIDER_ABI := $(shell $(RDMA_CORE_PROJECT) | sed -n 's/^set(IBVERBS_PABI_VERSION "\(.*\)")/\1/p')
PROVIDER_LIBRARY := $(BUILD)/provider/libridge-rdmav$(PROVIDER_ABI).so
PROVIDER_HEADERS := $(BUILD)/provider/include
# Its name depends on the source's path and release, so that another source is staged afresh.
PROVIDER_STAGED := $(PROVIDER_HEADERS)/from-$(firstword \
	$(shell { realpath -m $(RDMA_CORE_FOLDER); $(RDMA_CORE_PROJECT); } | cksum))
PROVIDER_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard userspace/provider/*.cpp))
# rdma-core's headers need <stdatomic.h>, and so C++23. Its structures are used through each other's types.
PROVIDER_CXXFLAGS := -std=gnu++23 -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti -fno-strict-aliasing \
	-Wno-missing-field-initializers -isystem $(PROVIDER_HEADERS)

provider: $(PROVIDER_LIBRARY)

# Linking needs that release's libibverbs, but these need only its source.
provider-objects: $(PROVIDER_OBJECTS)

$(PROVIDER_STAGED): userspace/provider/stage_headers.py
	rm -rf $(@D) $(BUILD)/provider/libridge-*.so
	python3 $< $(RDMA_CORE_FOLDER) $(@D)
	@touch $@

$(PROVIDER_OBJECTS): $(BUILD)/%.o: %.cpp $(PROVIDER_STAGED)
	@mkdir -p $(@D)
	$(CXX) $(PROVIDER_CXXFLAGS) $(RIDGE_CXXFLAGS) $(CPPFLAGS) $(CXXFLAGS) -c $< -o $@

# Linked as C, with nothing left undefined: any use of libstdc++ fails here.
$(PROVIDER_LIBRARY): $(PROVIDER_OBJECTS)
	@mkdir -p $(@D)
	$(CC) -shared -Wl,-z,defs $(LDFLAGS) $^ -libverbs -o $@

-include $(PROVIDER_OBJECTS:.o=.d)

endif
