// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The work queues that a CQ would have to flush if the card died.
//
// A queue joins without the CQ's lock, since a program may bring a QP up while it is polling that CQ. So it
// is first pushed on a stack of arrivals. Whoever next needs the roster, and holds the lock, moves them into
// a circle. That takes a fixed time for each member.
#pragma once

#include <utility>

#include "ridge/hw/types.hpp"

namespace ridge::queue {

template <class Member> struct RosterLinks {
	Member *next = nullptr;
	Member *previous = nullptr;
};

// A Member has RosterLinks named `links`.
template <class Member> class Roster {
public:
	// In any context. The rest needs the CQ's lock.
	void join(Member &member)
	{
		member.links.next = __atomic_load_n(&arrivals_, __ATOMIC_RELAXED);
		while (!__atomic_compare_exchange_n(&arrivals_, &member.links.next, &member, true,
						    __ATOMIC_RELEASE, __ATOMIC_RELAXED))
			continue;
	}

	void remove(Member &member)
	{
		seat_arrivals();
		const auto [next, previous] = member.links;
		next->links.previous = previous;
		previous->links.next = next;
		if (current_ == &member)
			current_ = next == &member ? nullptr : next;
		--size_;
	}

	u32 size()
	{
		seat_arrivals();
		return size_;
	}

	// The turn stays where it was left, so that a search need not pass the same members again.
	Member &current() const { return *current_; }
	void pass_turn() { current_ = current_->links.next; }

private:
	void seat_arrivals()
	{
		Member *member = __atomic_exchange_n(&arrivals_, nullptr, __ATOMIC_ACQUIRE);
		while (member)
			seat(*std::exchange(member, member->links.next));
	}

	// Last in turn.
	void seat(Member &member)
	{
		if (size_++ == 0) {
			member.links = {&member, &member};
			current_ = &member;
			return;
		}
		member.links = {current_, current_->links.previous};
		member.links.previous->links.next = &member;
		current_->links.previous = &member;
	}

	Member *arrivals_ = nullptr;
	Member *current_ = nullptr;
	u32 size_ = 0;
};

} // namespace ridge::queue
