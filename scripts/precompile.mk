# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Parsing the standard library is most of the work of compiling a file, so each build does it once.

STANDARD_HEADERS := algorithm array chrono deque fstream functional map memory optional set span string \
	unordered_map variant vector

# $(eval $(call precompile,NAME,COMPILER AND FLAGS,OBJECTS[,MORE HEADERS]))
# The objects' recipe passes $(PRECOMPILED), after the same compiler and flags.
define precompile
$(BUILD)/precompiled/$(1).hpp:
	@mkdir -p $$(@D)
	@printf '#include <%s>\n' $(STANDARD_HEADERS) $(4) >$$@

$(BUILD)/precompiled/$(1).hpp.gch: $(BUILD)/precompiled/$(1).hpp
	$(2) -c -x c++-header $$< -o $$@

$(3): $(BUILD)/precompiled/$(1).hpp.gch
$(3): private PRECOMPILED := -include $(BUILD)/precompiled/$(1).hpp $(if $(findstring clang,$(2)),,-fpch-preprocess)
endef
