# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

MODEL_CXXFLAGS := -std=c++20 $(RIDGE_CXXFLAGS) $(CPPFLAGS) -Iuserspace
MODEL_SOURCES := $(shell find userspace/model -mindepth 2 -name '*.cpp')
MODEL_OBJECTS := $(patsubst %.cpp,$(BUILD)/obj/%.o,$(MODEL_SOURCES) userspace/model/main.cpp)

model: $(BUILD)/bin/ridge-model

$(BUILD)/bin/ridge-model: $(MODEL_OBJECTS)
	@mkdir -p $(@D)
	$(CXX) $(LDFLAGS) $^ -o $@

$(MODEL_OBJECTS): $(BUILD)/obj/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(MODEL_CXXFLAGS) $(PRECOMPILED) -c $< -o $@

$(eval $(call precompile,model,$(CXX) $(CXXFLAGS) $(MODEL_CXXFLAGS),$(MODEL_OBJECTS)))

-include $(MODEL_OBJECTS:.o=.d)
