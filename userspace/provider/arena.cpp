// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "arena.hpp"

namespace ridge::provider {

void LeaveBlock::operator()(ArenaBlock *block) const
{
	if (--block->holders == 0)
		delete block;
}

Result<Arena::Piece> Arena::take(std::size_t bytes)
{
	const Guard guard{mutex_};
	if (!current_ || bytes > block_size - current_->used) {
		auto fresh = TRY(make<ArenaBlock>());
		TRY(fresh->memory.reserve(block_size));
		current_.reset(fresh.release());
	}
	++current_->holders;
	u8 *start = current_->memory.data() + current_->used;
	current_->used += bytes;
	return Piece{start, ArenaShare{current_.get()}};
}

} // namespace ridge::provider
