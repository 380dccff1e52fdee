// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Pages for small queues, cut from larger mappings. To make and split a mapping for each queue would cost a
// third of its creation and destruction.
//
// No page is handed out twice, so each comes zeroed from the kernel, and has never been the card's. Its user
// gives the memory back, and the addresses go when their whole block is out of use.
#pragma once

#include "lock.hpp"
#include "memory.hpp"

namespace ridge::provider {

struct ArenaBlock : OnHeap {
	Mapping memory;
	std::size_t used = 0;
	std::atomic<u32> holders = 1;
};

class Arena {
public:
	static constexpr std::size_t block_size = 256 << 10, largest_piece = block_size / 8;

	struct Piece {
		u8 *start;
		ArenaShare share;
	};

	// `bytes` is whole pages, and at most largest_piece.
	Result<Piece> take(std::size_t bytes);

private:
	Mutex mutex_;
	ArenaShare current_;
};

} // namespace ridge::provider
