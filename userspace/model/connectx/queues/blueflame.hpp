// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Puts together the WQEs that arrive, a few bytes at a time, in BlueFlame registers.
#pragma once

#include <bitset>
#include <map>

#include "model/connectx/queues/send_wqe.hpp"

namespace ridge::model::connectx {

class BlueFlame {
public:
	BlueFlame(Monitor &monitor, u32 register_size);

	// Gives the WQE that this write completes, if any.
	std::optional<SendWqe> write(UarIndex uar, u32 offset, std::span<const u8> data);
	// The page may have a new user, who starts with either half.
	void forget_turns(UarIndex uar);
	// The page's last user has gone, and may have been killed in the middle of a copy.
	void forget_page(UarIndex uar) { pages_.erase(uar); }

private:
	static constexpr u32 max_half_size = 1024;

	// A register has two halves, which take turns.
	struct Register {
		std::optional<u32> filling;
		std::optional<u32> last_filled;
		std::array<u8, max_half_size> bytes{};
		std::bitset<max_half_size> written;
	};

	std::optional<SendWqe> finish(UarIndex uar, Register &target);

	Monitor &monitor_;
	u32 half_size_;
	std::map<UarIndex, std::map<u32, Register>> pages_;
};

} // namespace ridge::model::connectx
