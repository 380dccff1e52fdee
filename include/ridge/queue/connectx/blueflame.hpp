// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// BlueFlame: writing a whole WQE to the card in place of a doorbell, which saves the card a fetch.
#pragma once

#include "ridge/hw/connectx/wqe.hpp"
#include "ridge/queue/memory.hpp"

namespace ridge::queue::connectx {

// Taken under a send queue's lock.
struct BlueFlameLock;

// One register, mapped write-combining. It adds two steps to the ordering contract:
//	writes_before_blueflame()   stores to host memory, then stores to the register. It directly follows
//	                            the taking of a lock, and may count on that.
//	flush_blueflame()           sends the stores to the register on their way, ahead of any later store.
template <class Env> class BlueFlame {
public:
	void init(void *mapping, u32 register_size)
	{
		register_ = static_cast<u8 *>(mapping);
		half_size_ = register_size / 2;
	}

	RIDGE_HOT bool holds(u32 wqe_size) const { return wqe_size <= half_size_; }

	// The card may discard the copy and read the ring instead, so the WQE is complete there too.
	RIDGE_HOT void send(const u8 *wqe, u32 size)
	{
		constexpr u32 block = hw::connectx::wqe_block_size;
		[[maybe_unused]] const auto guard = Env::hold(lock_);
		Env::Order::writes_before_blueflame();

		u8 *to = register_ + next_half_;
		for (const u8 *end = wqe + size; wqe < end; wqe += block, to += block) {
#pragma GCC unroll 8
			for (u32 offset = 0; offset < block; offset += sizeof(Be64))
				publish(to + offset, get<Be64>(wqe + offset));
		}
		Env::Order::flush_blueflame();
		next_half_ ^= half_size_;
	}

private:
	typename Env::template Lock<BlueFlameLock> lock_{};
	u8 *register_ = nullptr;
	u32 half_size_ = 0;
	u32 next_half_ = 0;
};

} // namespace ridge::queue::connectx
