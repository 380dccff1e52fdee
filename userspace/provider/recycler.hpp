// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Memory for small objects that a program makes by the thousand. malloc() and free() would be most of their
// cost.
#pragma once

#include <array>
#include <cstdlib>
#include <utility>

#include "lock.hpp"

namespace ridge::provider {

// It keeps what it is given back, and frees all when it is destroyed.
template <class T> class Recycler {
public:
	Recycler() = default;
	Recycler(const Recycler &) = delete;
	~Recycler()
	{
		while (blocks_)
			std::free(std::exchange(blocks_, blocks_->older));
	}

	// Room for a T, or null.
	void *take()
	{
		const Guard guard{lock_};
		if (free_)
			return std::exchange(free_, free_->next);
		if (unused_ == 0 && !add_block())
			return nullptr;
		return &blocks_->cells[--unused_];
	}

	void give_back(void *room)
	{
		const Guard guard{lock_};
		Cell *const cell = static_cast<Cell *>(room);
		cell->next = std::exchange(free_, cell);
	}

private:
	union Cell {
		Cell *next;
		alignas(T) std::array<std::byte, sizeof(T)> object;
	};
	struct Block {
		Block *older;
		std::array<Cell, 32> cells;
	};

	bool add_block()
	{
		auto *const block = static_cast<Block *>(std::malloc(sizeof(Block)));
		if (!block)
			return false;
		block->older = std::exchange(blocks_, block);
		unused_ = block->cells.size();
		return true;
	}

	SpinLock lock_;
	Block *blocks_ = nullptr;
	std::size_t unused_ = 0; // in the newest block
	Cell *free_ = nullptr;
};

} // namespace ridge::provider
