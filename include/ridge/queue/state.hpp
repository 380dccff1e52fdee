// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The state of each kind of queue. It is the same for every format; the code that works on it differs.
#pragma once

#include "ridge/queue/environment.hpp"
#include "ridge/queue/geometry.hpp"

namespace ridge::queue {

namespace connectx {
template <class Env> class BlueFlame;
}

// An array of WQEs, and the means to announce them to the card.
template <class Env, class LockClass> struct WqeArray {
	void place(const typename Env::Buffer &memory, const RingGeometry &shape, u64 *request_ids)
	{
		buffer = memory;
		geometry = shape;
		ids = request_ids;
	}

	RIDGE_HOT u32 offset_of(u32 index) const { return geometry.offset + (index << geometry.log_stride); }
	RIDGE_HOT u32 index_at(u32 offset) const { return (offset - geometry.offset) >> geometry.log_stride; }
	RIDGE_HOT u8 *wqe(u32 index) const { return static_cast<u8 *>(buffer.at(offset_of(index))); }

	// Guards the posting side.
	typename Env::template Lock<LockClass> lock{};
	typename Env::Buffer buffer{};
	RingGeometry geometry{};
	u64 *ids = nullptr;
	u8 *record = nullptr;
	typename Env::Uar uar{};
	u32 number = 0;
	// Requests ever posted. Like every counter here it runs free, and only differences have meaning.
	u32 head = 0;
};

// A QP's send or receive queue, whose requests complete in order.
template <class Env, class LockClass> struct Ring : WqeArray<Env, LockClass> {
	RIDGE_HOT u32 slot(u32 counter) const { return counter & mask; }
	RIDGE_HOT u32 next_index() const { return slot(this->head); }

	RIDGE_HOT Error admit() const
	{
		if (this->head - __atomic_load_n(&tail, __ATOMIC_ACQUIRE) < window) [[likely]]
			return Error::none;
		return is_open ? Error::full : Error::invalid;
	}

	// Comes before the card is told of the WQE, because another CPU may poll its completion at once.
	RIDGE_HOT void claim(u64 id) { this->ids[slot(this->head++)] = id; }

	// Under the CQ's lock. Frees the WQE at `index`, and the unsignaled ones before it.
	RIDGE_HOT u64 retire_through(u32 index)
	{
		const u64 id = this->ids[slot(index)];
		__atomic_store_n(&tail, tail + slot(index - tail) + 1, __ATOMIC_RELEASE);
		return id;
	}

	void set_open(bool open)
	{
		is_open = open;
		window = open ? this->geometry.capacity : 0;
	}

	u32 mask = 0;
	// The capacity, or 0 while closed, so that one comparison admits a request.
	u32 window = 0;
	bool is_open = false;
	// Requests ever retired. Written under the CQ's lock, and read without it.
	u32 tail = 0;
};

template <class Env> using ReceiveQueue = Ring<Env, ReceiveLock>;

template <class Env> struct SendQueue : Ring<Env, SendLock> {
	// The first segment's flags for each pairing of send_flag::signaled and send_flag::solicited.
	std::array<Be32, 4> flag_words{};
	u32 allowed_operations = 0; // a bit for each Operation
	u32 max_size = 0;
	u32 max_inline = 0;
	bool is_flushing = false;
	connectx::BlueFlame<Env> *blueflame = nullptr;
	typename Env::QpHandle owner{};

	// QP0 and QP1.
	u32 next_psn = 0;
	u32 headers_offset = 0;
	u32 buffer_key = 0;
};

// A shared receive queue. Its requests complete in any order, so its WQEs form a free list, which the card
// follows too. Our own copy of each link is kept in `ids`, where a free WQE has no request ID.
template <class Env> struct SharedQueue : WqeArray<Env, SharedReceiveLock> {
	RIDGE_HOT u32 next_index() const { return first_free; }
	RIDGE_HOT Error admit() const { return first_free == last_free ? Error::full : Error::none; }

	RIDGE_HOT void claim(u64 id)
	{
		last_posted = first_free;
		first_free = static_cast<u32>(this->ids[last_posted]);
		this->ids[last_posted] = id;
		++this->head;
	}

	template <class Hardware> RIDGE_HOT void append_free(u32 index)
	{
		Hardware::link_shared(*this, last_free, index);
		this->ids[last_free] = index;
		last_free = index;
	}

	// Under a CQ's lock.
	template <class Hardware> RIDGE_HOT u64 retire(u32 index)
	{
		[[maybe_unused]] const auto guard = Env::hold(this->lock);
		const u64 id = this->ids[index];
		append_free<Hardware>(index);
		return id;
	}

	u32 first_free = 0;
	u32 last_free = 0;
	u32 last_posted = 0;
};

// What a completion can refer to.
template <class Env> struct WorkQueues {
	SendQueue<Env> send;
	ReceiveQueue<Env> receive;
	SharedQueue<Env> *shared = nullptr;
};

template <class Env> struct CompletionRing {
	RIDGE_HOT u8 *cqe(u32 counter) const
	{
		// A 64-byte entry has the CQE in its second half, and any other size at its start.
		const u32 start = (counter & (geometry.depth - 1)) * geometry.entry_size;
		return static_cast<u8 *>(buffer.at(start + (geometry.entry_size / 2 & hw::cqe_size)));
	}

	RIDGE_HOT WorkQueues<Env> *find(QpNumber qp)
	{
		if (!recent || recent->send.number != raw(qp)) [[unlikely]] {
			auto *found = Env::find(table, qp);
			recent = found ? &found->queues() : nullptr;
		}
		return recent;
	}

	// Guards everything here but arm_sequence, and the tails of the rings that complete here.
	typename Env::template Lock<CompletionLock> lock{};
	typename Env::Buffer buffer{};
	CqGeometry geometry{};
	u32 consumed = 0;
	WorkQueues<Env> *recent = nullptr;
	typename Env::QpTable *table = nullptr;
	u8 *index_record = nullptr;
	u8 *arm_record = nullptr;
	typename Env::Uar uar{};
	CqNumber number{};
	u32 arm_sequence = 1;
};

} // namespace ridge::queue
