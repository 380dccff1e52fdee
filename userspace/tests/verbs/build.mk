# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Test programs that run in a guest, on whichever module and provider it has.

VERBS_CXXFLAGS := -std=c++20 $(RIDGE_CXXFLAGS) -Iuserspace/tests/verbs -Wno-missing-field-initializers -O1 -g1 \
	$(CPPFLAGS) $(filter-out -O% -g%,$(CXXFLAGS))
# ridge-datacheck ships with ridgectl, so it must build without GoogleTest.
VERBS_GTEST := $(if $(wildcard /usr/include/gtest/gtest.h),gtest/gtest.h)
verbs_objects = $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard userspace/tests/verbs/$(1)/*.cpp))
VERBS_PROGRAMS := $(addprefix $(BUILD)/bin/ridge-,datacheck verbs-test command-stress recovery-test fault-test \
	control-path conversation tolerance scaling object-costs)
GUEST_PROGRAMS += $(VERBS_PROGRAMS)

$(BUILD)/bin/ridge-datacheck: $(call verbs_objects,datacheck)
$(BUILD)/bin/ridge-verbs-test: $(call verbs_objects,behaviour)
$(BUILD)/bin/ridge-verbs-test: VERBS_LIBRARIES := -lgtest -libumad
$(BUILD)/bin/ridge-command-stress: $(call verbs_objects,stress)
$(BUILD)/bin/ridge-command-stress: VERBS_LIBRARIES := -libumad
$(BUILD)/bin/ridge-recovery-test: $(call verbs_objects,recovery) $(BUILD)/userspace/tests/verbs/behaviour/loopback.o
$(BUILD)/bin/ridge-recovery-test: VERBS_LIBRARIES := -lgtest
$(BUILD)/bin/ridge-fault-test: $(call verbs_objects,faults)
$(BUILD)/bin/ridge-fault-test: VERBS_LIBRARIES := -lgtest
$(BUILD)/bin/ridge-control-path: $(call verbs_objects,control_path)
$(BUILD)/bin/ridge-conversation: $(call verbs_objects,conversation)
$(BUILD)/bin/ridge-conversation: VERBS_LIBRARIES := -libumad
$(BUILD)/bin/ridge-tolerance: $(call verbs_objects,tolerance)
$(BUILD)/bin/ridge-scaling: $(call verbs_objects,scaling)
$(BUILD)/bin/ridge-object-costs: $(call verbs_objects,object_costs)
$(foreach folder,recovery faults control_path conversation object_costs,$(call verbs_objects,$(folder))): \
	private VERBS_CXXFLAGS += -Iscripts/ridgelab/guest
$(call verbs_objects,object_costs): private VERBS_CXXFLAGS += -Iuserspace/bench

$(foreach kind,verbs recovery fault,$(BUILD)/bin/ridge-$(kind)-test): $(call verbs_objects,markers)
$(VERBS_PROGRAMS): $(call verbs_objects,support)
	@mkdir -p $(@D)
	$(CXX) $(LDFLAGS) $^ $(VERBS_LIBRARIES) -libverbs -pthread -o $@

$(call verbs_objects,*): $(BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) $(VERBS_CXXFLAGS) $(PRECOMPILED) -c $< -o $@

$(eval $(call precompile,verbs,$(CXX) $(VERBS_CXXFLAGS),$(call verbs_objects,*),$(VERBS_GTEST)))

-include $(patsubst %.o,%.d,$(call verbs_objects,*))
