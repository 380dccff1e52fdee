// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Joins the halves of 64-bit doorbells, which a 32-bit host writes one after the other.
#pragma once

#include <array>

#include "model/core/monitor.hpp"

namespace ridge::model {

class DoorbellLatch {
public:
	using Doorbell = std::array<u8, 8>;

	explicit DoorbellLatch(Monitor &monitor) : monitor_(monitor) {}

	// Where the doorbell that a write belongs to starts.
	static u32 start_of(u32 offset) { return offset - offset % sizeof(Doorbell); }

	// Takes a write at `offset` in a UAR page, and gives the doorbell once it is whole.
	std::optional<Doorbell> write(UarIndex uar, u32 offset, std::span<const u8> data);
	void reset() { halves_.clear(); }

private:
	struct Half {
		u32 offset;
		Doorbell bytes;
	};

	Monitor &monitor_;
	std::map<UarIndex, Half> halves_;
};

} // namespace ridge::model
