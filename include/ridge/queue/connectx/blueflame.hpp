// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// BlueFlame: writing a whole WQE to the card in place of a doorbell, which saves the card a fetch.
#pragma once

#include <utility>

#include "ridge/hw/connectx/wqe.hpp"
#include "ridge/queue/memory.hpp"

namespace ridge::queue::connectx {

// Taken under a send queue's lock.
struct BlueFlameLock;

// One register, mapped write-combining. It adds three steps to the ordering contract:
//	writes_before_blueflame()   stores to host memory, then stores to the register.
//	lock_before_blueflame()     the same, directly after the taking of a lock, which it may count on.
//	flush_blueflame()           sends the stores to the register on their way, ahead of any later store.
template <class Env> class BlueFlame {
public:
	// A register that only one thread uses at a time needs no lock.
	void init(void *mapping, u32 register_size, bool is_shared = true)
	{
		next_half_ = static_cast<u8 *>(mapping);
		half_size_ = register_size / 2;
		other_half_ = next_half_ + half_size_;
		is_shared_ = is_shared;
	}

	RIDGE_HOT bool holds(u32 wqe_size) const { return wqe_size <= half_size_; }

	// The card may discard the copy and read the ring instead, so the WQE is complete there too.
	RIDGE_HOT void send(const u8 *wqe, u32 size)
	{
		if (is_shared_) {
			[[maybe_unused]] auto guard = Env::hold(lock_);
			Env::Order::lock_before_blueflame();
			copy(wqe, size);
		} else {
			Env::Order::writes_before_blueflame();
			copy(wqe, size);
		}
	}

private:
	RIDGE_HOT void copy(const u8 *wqe, u32 size)
	{
		constexpr u32 block = hw::connectx::wqe_block_size;
		u8 *const half = std::exchange(next_half_, other_half_);
		other_half_ = half;
		const u8 *const end = wqe + size;
		u8 *to = half;
		do {
#pragma GCC unroll 8
			for (std::size_t offset = 0; offset < block; offset += sizeof(Be64))
				publish(to + offset, get<Be64>(wqe + offset));
			to += block;
		} while ((wqe += block) < end);
		Env::Order::flush_blueflame();
	}

	typename Env::template Lock<BlueFlameLock> lock_{};
	bool is_shared_ = true;
	u32 half_size_ = 0;
	u8 *next_half_ = nullptr;
	u8 *other_half_ = nullptr;
};

} // namespace ridge::queue::connectx
