// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Named counts that the model writes out for tests to assert on.
#pragma once

#include <map>
#include <string>

#include "ridge/hw/types.hpp"

namespace ridge::model {

// `counters["name"]` starts at zero and never moves, so a hot path may keep the reference.
using Counters = std::map<std::string, u64>;

} // namespace ridge::model
