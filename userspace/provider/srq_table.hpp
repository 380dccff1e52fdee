// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The XRC SRQs that complete on one CQ, by number.
//
// It is a tree with one level for each byte of the number. An SRQ is entered without the CQ's lock, since a
// program may create one while it is polling that CQ. So branches are only ever added, and go with the CQ.
#pragma once

#include <array>
#include <atomic>

#include "memory.hpp"

namespace ridge::provider {

template <class Queue, u32 levels = 3> class SrqTree : public OnHeap {
	using Child = std::conditional_t<levels == 1, Queue, SrqTree<Queue, levels - 1>>;

public:
	SrqTree() = default;
	SrqTree(const SrqTree &) = delete;
	~SrqTree()
	{
		if constexpr (levels > 1)
			for (const auto &child : children_)
				delete child.load();
	}

	Queue *find(SrqNumber number) const
	{
		Child *const child = children_[digit_of(number)];
		if constexpr (levels == 1)
			return child;
		else
			return child ? child->find(number) : nullptr;
	}

	// Where the SRQ of that number is kept, for as long as the tree lasts.
	Result<std::atomic<Queue *> *> place_of(SrqNumber number)
	{
		std::atomic<Child *> &child = children_[digit_of(number)];
		if constexpr (levels == 1)
			return &child;
		else
			return TRY(make_once(child))->place_of(number);
	}

private:
	static constexpr u32 digit_bits = 8;

	static u8 digit_of(SrqNumber number) { return raw(number) >> digit_bits * (levels - 1); }

	std::array<std::atomic<Child *>, 1 << digit_bits> children_{};
};

// Most CQs have no XRC SRQ, and then this is one pointer.
template <class Queue> class SrqTable {
public:
	SrqTable() = default;
	SrqTable(const SrqTable &) = delete;
	~SrqTable() { delete tree_.load(); }

	Queue *find(SrqNumber number) const
	{
		const SrqTree<Queue> *tree = tree_;
		return tree ? tree->find(number) : nullptr;
	}

	Result<std::atomic<Queue *> *> place_of(SrqNumber number)
	{
		return TRY(make_once(tree_))->place_of(number);
	}

private:
	std::atomic<SrqTree<Queue> *> tree_ = nullptr;
};

} // namespace ridge::provider
