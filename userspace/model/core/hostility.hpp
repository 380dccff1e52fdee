// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Seeded choices for behaviour that a card is allowed but seldom shows.
#pragma once

#include <optional>

#include "model/core/scheduler.hpp"

namespace ridge::model {

class Hostility {
public:
	explicit Hostility(std::optional<u64> seed = {}) : state_(seed) {}

	bool enabled() const { return state_.has_value(); }

	// Without a seed these give false, zero and no delay.
	bool one_in(u32 odds) { return enabled() && below(odds) == 0; }
	u64 below(u64 limit) { return enabled() && limit ? next() % limit : 0; }
	Duration delay_up_to(Duration longest) { return Duration(below(longest.count())); }

private:
	// SplitMix64: unlike <random>'s distributions, it gives one sequence with every library.
	u64 next()
	{
		u64 value = *state_ += 0x9e3779b97f4a7c15;
		value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
		value = (value ^ value >> 27) * 0x94d049bb133111eb;
		return value ^ value >> 31;
	}

	std::optional<u64> state_;
};

} // namespace ridge::model
