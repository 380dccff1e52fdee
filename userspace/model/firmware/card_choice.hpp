// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A card as the user names it, such as `tavor,hidden-ddr`.
#pragma once

#include <set>
#include <string>

namespace ridge::model {

using Variants = std::set<std::string>;

struct CardChoice {
	std::string name;
	Variants variants{};
};

} // namespace ridge::model
