// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The card reads a send queue ahead of the doorbell. This checks that doing so would be safe.
#pragma once

#include <map>

#include "model/connectx/queues/send_wqe.hpp"

namespace ridge::model::connectx {

class Prefetcher {
public:
	Prefetcher(const SendContext &context, const RingMemory &ring, bool enabled);

	// At RST2INIT, and whenever more WQEs are found to be posted.
	void check_fresh_ring() const;
	void check_window(u64 posted, u64 retired);

	// Keeps whatever looks finished of the next WQE, as the card would.
	void peek(u32 counter);
	// What was kept of a WQE must be what it holds in the end.
	void check_final(u32 counter, const SendWqe &wqe);

private:
	using Block = std::array<u8, hw::connectx::wqe_block_size>;

	bool stamps_expected() const;
	std::optional<u32> unstamped_block(u32 counter) const;

	const SendContext &context_;
	const RingMemory &ring_;
	bool enabled_;
	u64 stamps_checked_ = 0;
	bool headroom_reported_ = false;

	// What peek() has kept: the whole WQE, or blocks by their offset.
	struct Kept {
		std::optional<SendWqe> whole;
		std::map<u32, Block> blocks;
	};
	std::map<u32, Kept> kept_;
};

} // namespace ridge::model::connectx
