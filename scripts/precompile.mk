# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Parsing the standard library is most of the work of compiling a file, so each build does it once.

STANDARD_HEADERS := algorithm array chrono deque fstream functional map memory optional set span string \
	unordered_map variant vector

# The lab's newest kernel upgrades linux-libc-dev, whose files keep their old times. clang then refuses what it has
# precompiled, so this name follows the packages' versions.
SYSTEM_HEADERS := $(BUILD)/precompiled/from-$(firstword \
	$(shell dpkg-query --show linux-libc-dev libc6-dev 'libstdc++-*-dev' 2>/dev/null | cksum))

$(SYSTEM_HEADERS):
	@mkdir -p $(@D)
	@rm -f $(@D)/from-*
	@touch $@

# $(eval $(call precompile,NAME,COMPILER AND FLAGS,OBJECTS[,MORE HEADERS]))
# The objects' recipe passes $(PRECOMPILED), after the same compiler and flags.
define precompile
$(BUILD)/precompiled/$(1).hpp: $(SYSTEM_HEADERS)
	@printf '#include <%s>\n' $(STANDARD_HEADERS) $(4) >$$@

$(BUILD)/precompiled/$(1).hpp.gch: $(BUILD)/precompiled/$(1).hpp
	$(2) -c -x c++-header $$< -o $$@

$(3): $(BUILD)/precompiled/$(1).hpp.gch
$(3): private PRECOMPILED := -include $(BUILD)/precompiled/$(1).hpp $(if $(findstring clang,$(2)),,-fpch-preprocess)
endef
