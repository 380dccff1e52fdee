// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The state of each kind of queue. It is the same for every format; the code that works on it differs.
#pragma once

#include "ridge/queue/environment.hpp"
#include "ridge/queue/geometry.hpp"

namespace ridge::queue {

namespace connectx {
template <class Env> class BlueFlame;
}
template <class Env> struct CompletionRing;

// An array of WQEs, and the means to announce them to the card.
template <class Env, class LockClass> struct WqeArray {
	void place(const typename Env::Buffer &memory, const RingGeometry &shape)
	{
		buffer = memory;
		geometry = shape;
		stride = 1U << shape.log_stride;
		if constexpr (Contiguous<typename Env::Buffer>)
			first_wqe = memory.start + shape.offset;
	}

	RIDGE_HOT u32 offset_of(u32 index) const { return geometry.offset + index * stride; }
	RIDGE_HOT u32 index_at(u32 offset) const { return (offset - geometry.offset) >> geometry.log_stride; }
	RIDGE_HOT u8 *wqe(u32 index) const
	{
		if constexpr (Contiguous<typename Env::Buffer>)
			return first_wqe + index * stride;
		else
			return static_cast<u8 *>(buffer.at(offset_of(index)));
	}

	// Guards the posting side.
	typename Env::template Lock<LockClass> lock{};
	u32 stride = 0;
	u8 *first_wqe = nullptr;
	u8 *record = nullptr;
	typename Env::Uar uar{};
	typename Env::Buffer buffer{};
	RingGeometry geometry{};
	u32 number = 0;
};

// A list of the objects that complete on one CQ, under its lock.
template <class Member> struct Listed {
	void join(Member *&list)
	{
		next = list;
		if (next)
			next->link = &next;
		link = &list;
		list = static_cast<Member *>(this);
	}

	void leave()
	{
		if (!link)
			return;
		*link = next;
		if (next)
			next->link = link;
		link = nullptr;
	}

	Member *next = nullptr;
	Member **link = nullptr; // null outside a list
};

// Which requests of a QP's send or receive queue are outstanding. They complete in order. Like every counter
// here `head` and `tail` run free, and only differences have meaning.
template <class Env> struct Ledger : Listed<Ledger<Env>> {
	RIDGE_HOT u32 slot(u32 counter) const { return counter & mask; }
	RIDGE_HOT u32 next_index() const { return slot(head); }
	RIDGE_HOT bool has_room() const { return head - read_once(tail) < window; }
	u32 room() const { return is_open ? window - (head - read_once(tail)) : 0; }
	Error refusal() const { return is_open ? Error::full : Error::invalid; }

	// Returns the index of the request's WQE. Comes before the card is told of that, because another CPU
	// may poll its completion at once.
	RIDGE_HOT u32 claim(u64 id)
	{
		const u32 counter = head, index = slot(counter);
		ids[index] = id;
		write_once(head, counter + 1);
		return index;
	}

	// Under the CQ's lock. Frees the WQE at `index`, and the unsignaled ones before it. Fails if that WQE
	// is not outstanding, so that nothing can complete twice.
	template <class Id> RIDGE_HOT bool retire_through(u32 index, Id &id)
	{
		const u32 counter = tail + slot(index - tail);
		if (static_cast<int>(counter - read_once(head)) >= 0) [[unlikely]]
			return false;
		const u64 found = ids[slot(counter)];
		write_once(tail, counter + 1);
		id = found;
		return true;
	}

	template <class Id> RIDGE_HOT bool retire_oldest(Id &id)
	{
		const u32 counter = tail;
		if (counter == read_once(head)) [[unlikely]]
			return false;
		const u64 found = ids[slot(counter)];
		write_once(tail, counter + 1);
		id = found;
		return true;
	}

	u64 *ids = nullptr;
	u32 mask = 0;
	// The capacity, or 0 while closed, so that one comparison admits a request.
	u32 window = 0;
	// Requests ever posted. Written under the queue's lock.
	u32 head = 0;
	// Requests ever retired. Written under the CQ's lock.
	u32 tail = 0;
	typename Env::QpHandle owner{};
	CompletionRing<Env> *cq = nullptr;
	bool is_open = false;
	bool is_send = false;
};

template <class Env, class LockClass> struct Ring : Ledger<Env>, WqeArray<Env, LockClass> {};

template <class Env> using ReceiveQueue = Ring<Env, ReceiveLock>;

template <class Env> struct SendQueue : Ring<Env, SendLock> {
	// The first segment's flags, by the low bits of a request's.
	std::array<Be32, 8> flag_words{};
	// The part of a doorbell that names the QP: as written on ConnectX, and in host order on InfiniHost.
	u32 doorbell = 0;
	u32 max_size = 0;
	u32 max_inline = 0;
	u32 max_short_inline = 0;
	u64 allowed_operations = 0; // a bit for each Operation
	connectx::BlueFlame<Env> *blueflame = nullptr;
	u8 *last_wqe = nullptr; // InfiniHost links the next one to it
	bool is_flushing = false;
	bool is_xrc = false;
	bool offloads_checksums = false;

	// QP0 and QP1.
	u32 next_psn = 0;
	u32 headers_offset = 0;
	u32 buffer_key = 0;
};

// A shared receive queue. Its requests complete in any order, so its WQEs form a free list, which the card
// follows too.
template <class Env> struct SharedQueue : WqeArray<Env, SharedReceiveLock>, Listed<SharedQueue<Env>> {
	// What `links` holds for a WQE that is not free.
	static constexpr u64 posted = ~0ULL;

	RIDGE_HOT u32 next_index() const { return first_free; }
	RIDGE_HOT bool has_room() const { return first_free != last_free; }
	Error refusal() const { return Error::full; }

	RIDGE_HOT u32 claim(u64 id)
	{
		const u32 index = first_free;
		first_free = static_cast<u32>(links[index]);
		links[index] = posted;
		ids[index] = id;
		++head;
		return index;
	}

	template <class Hardware> RIDGE_HOT void append_free(u32 index)
	{
		const u32 last = last_free;
		last_free = index;
		links[last] = index;
		links[index] = 0;
		Hardware::link_shared(*this, last, index);
	}

	// Under a CQ's lock. Fails if the WQE is not posted.
	template <class Hardware, class Id> RIDGE_HOT bool retire(u32 index, Id &id)
	{
		[[maybe_unused]] const auto guard = Env::hold(this->lock);
		if (index >= this->geometry.depth || links[index] != posted) [[unlikely]]
			return false;
		id = ids[index];
		append_free<Hardware>(index);
		return true;
	}

	u64 *ids = nullptr;
	u64 *links = nullptr;
	u32 head = 0; // requests ever posted
	u32 first_free = 0;
	u32 last_free = 0;
	u32 last_posted = 0; // Tavor
};

// What a completion can refer to.
template <class Env> struct WorkQueues {
	SendQueue<Env> send;
	ReceiveQueue<Env> receive;
	SharedQueue<Env> *shared = nullptr;
};

// The memory of a CQ.
template <class Env> struct CqeArray {
	RIDGE_HOT u8 *cqe(u32 counter) const
	{
		// A 64-byte entry has the CQE in its second half, and any other size at its start.
		const u32 start = (counter & (geometry.depth - 1)) * geometry.entry_size;
		return static_cast<u8 *>(buffer.at(start + (geometry.entry_size / 2 & hw::cqe_size)));
	}

	// What ConnectX puts in the owner bit, which is the top bit of a byte, on that counter's lap.
	RIDGE_HOT u8 lap_of(u32 counter) const { return counter & geometry.depth ? 0x80 : 0; }

	typename Env::Buffer buffer{};
	CqGeometry geometry{};
};

inline constexpr u32 always_set = 1, never_set = 0;

template <class Env> struct CompletionRing {
	// Steps past one entry.
	RIDGE_HOT void advance()
	{
		const u32 counter = consumed + 1;
		if (counter & run_mask) [[likely]] {
			write_once(consumed, counter);
			write_once(oldest, oldest + entries.geometry.entry_size);
		} else {
			seek(counter);
		}
	}

	RIDGE_HOT void seek(u32 counter)
	{
		write_once(consumed, counter);
		write_once(lap, entries.lap_of(counter));
		write_once(oldest, entries.cqe(counter));
	}

	void adopt(const CqeArray<Env> &memory, u32 counter)
	{
		constexpr u32 piece = 4096;
		entries = memory;
		run_mask = memory.geometry.depth - 1;
		if constexpr (!Contiguous<typename Env::Buffer>)
			run_mask &= piece / memory.geometry.entry_size - 1;
		seek(counter);
	}

	// A process has a flat table, which costs the same however many QPs there are. The kernel's is a
	// tree.
	RIDGE_HOT WorkQueues<Env> *find(QpNumber qp)
	{
		if constexpr (Env::is_user_space) {
			return Env::find(table, qp);
		} else {
			if (!recent || recent->send.number != raw(qp)) [[unlikely]] {
				WorkQueues<Env> *found = Env::find(table, qp);
				const bool is_ours =
					found && (found->send.cq == this || found->receive.cq == this);
				recent = is_ours && found->send.is_open ? found : nullptr;
			}
			return recent;
		}
	}

	// Guards everything here but the arming, and the tails of the queues that complete here.
	typename Env::template Lock<CompletionLock> lock{};
	// The entry at `consumed`, and its lap_of().
	u8 lap = 0;
	u8 *oldest = nullptr;
	u32 consumed = 0;
	// Entries follow each other in memory until these bits of the counter wrap.
	u32 run_mask = 0;
	// Points to a word that is set while a ring without entries means that there is nothing to report.
	// That is `liveness`, except during a resize.
	const u32 *is_routine = &always_set;
	typename Env::QpTable *table = nullptr;
	u8 *index_record = nullptr;
	CqeArray<Env> entries;
	WorkQueues<Env> *recent = nullptr;
	typename Env::Uar uar{};
	CqNumber number{};
	u32 announced = 0; // Tavor: `consumed` as the card knows it

	const u32 *liveness = &always_set;
	std::optional<CqeArray<Env>> successor; // during a resize
	Ledger<Env> *ledgers = nullptr;
	SharedQueue<Env> *xrc_queues = nullptr;

	// Keeps a record and its doorbell together. It is never held with `lock`.
	typename Env::template Lock<CompletionLock> arm_lock{};
	u8 *arm_record = nullptr;
	u32 arm_sequence = 1;
};

} // namespace ridge::queue
