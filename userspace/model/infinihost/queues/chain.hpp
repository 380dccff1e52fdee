// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The WQEs that doorbells have announced. Each is described by its predecessor, or by a doorbell.
#pragma once

#include <deque>

#include "model/transport/wqe_reader.hpp"
#include "ridge/hw/infinihost/wqe.hpp"

namespace ridge::model::infinihost {

using hw::infinihost::NextSegment;

struct Link {
	u32 address = 0;
	u32 size = 0; // bytes; zero ends a chain
	hw::SendOpcode opcode{};
	bool fence = false;
	bool has_doorbell = false;

	bool names_same_wqe(const Link &other) const
	{
		return address == other.address && size == other.size && opcode == other.opcode &&
		       fence == other.fence;
	}
};

// What the WQE at this address says about its successor. An unreadable one ends the chain.
Link link_after(QueueMemory &buffer, u32 address);

class Chain {
public:
	// A CQE's doorbell count has 16 bits.
	static constexpr std::size_t capacity = 0xffff;

	bool full() const { return links_.size() >= capacity; }
	std::size_t outstanding() const { return links_.size(); }
	std::size_t waiting() const { return links_.size() - taken_; }
	const Link &newest() const { return links_.back(); }

	void append(const Link &link) { links_.push_back(link); }
	std::optional<Link> take();
	void retire();
	// Tavor's way: an error completion stands for every WQE announced so far. False for those others.
	bool retire_with_followers(Completion &completion);

private:
	std::deque<Link> links_; // not yet retired, oldest first
	std::size_t taken_ = 0;
	std::size_t covered_ = 0;
};

} // namespace ridge::model::infinihost
