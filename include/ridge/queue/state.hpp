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
	RIDGE_HOT u8 *wqe(std::size_t index) const
	{
		if constexpr (Contiguous<typename Env::Buffer>)
			return first_wqe + index * stride;
		else
			return static_cast<u8 *>(buffer.at(offset_of(index)));
	}

	// Guards the posting side.
	typename Env::template Lock<LockClass> lock{};
	std::size_t stride = 0;
	u8 *first_wqe = nullptr;
	u8 *record = nullptr;
	typename Env::Uar uar{};
	typename Env::Buffer buffer{};
	RingGeometry geometry{};
	u32 number = 0;
	// The part of a doorbell that names the queue: as written on ConnectX, and in host order on
	// InfiniHost.
	u32 doorbell = 0;
	u8 *last_wqe = nullptr; // InfiniHost links the next one to it
};

// The free part of a queue, as a post found it. It is kept apart from the queue so that it stays in
// registers.
struct Space {
	u32 next;
	u32 end;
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
	RIDGE_HOT std::size_t slot(u32 counter) const { return counter & mask; }
	RIDGE_HOT std::size_t index_of(Space space) const { return slot(space.next); }
	RIDGE_HOT Space space() const
	{
		const u32 end = read_once(tail) + window;
		return {head, end};
	}
	RIDGE_HOT static bool has_room(Space space) { return static_cast<int>(space.next - space.end) < 0; }
	u32 room() const { return is_open ? space().end - head : 0; }
	Error refusal() const { return is_open ? Error::full : Error::invalid; }

	// Returns the index of the request's WQE.
	RIDGE_HOT std::size_t claim(Space &space, u64 id)
	{
		const std::size_t index = slot(space.next++);
		ids[index] = id;
		return index;
	}

	// Comes before the card is told of the WQEs claimed, because another CPU may poll their completions
	// at once.
	RIDGE_HOT void commit(Space space) { write_once(head, space.next); }

	// Under the CQ's lock. Frees the WQE at `index`, and the unsignaled ones before it. Fails if that WQE
	// is not outstanding, so that nothing can complete twice.
	template <class Id> RIDGE_HOT bool retire_through(u32 index, Id &id)
	{
		const std::size_t place = slot(index);
		const u64 found = ids[place];
		const u32 counter = tail + ((static_cast<u32>(place) - tail) & static_cast<u32>(mask));
		if (static_cast<int>(counter - read_once(head)) >= 0) [[unlikely]]
			return false;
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
	std::size_t mask = 0;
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
	// How many operations have shapes, counted from the first that the transport has.
	u32 shaped_operations = 0;
	u32 headroom = 0; // ConnectX
	u32 max_size = 0;
	u32 max_inline = 0;
	u32 max_short_inline = 0;
	u64 allowed_operations = 0; // a bit for each Operation
	connectx::BlueFlame<Env> *blueflame = nullptr;
	bool is_flushing = false;
	Transport transport{};
	bool offloads_checksums = false;

	// QP0 and QP1.
	u32 next_psn = 0;
	u32 headers_offset = 0;
	u32 buffer_key = 0;
};

// A shared receive queue. Its requests complete in any order, so its WQEs form a free list, which the card
// follows too.
template <class Env> struct SharedQueue : WqeArray<Env, SharedReceiveLock>, Listed<SharedQueue<Env>> {
	struct Entry {
		u64 id;
		u64 link; // the next free WQE, or `posted`
	};
	static constexpr u64 posted = ~0ULL;

	RIDGE_HOT static std::size_t index_of(Space space) { return space.next; }
	RIDGE_HOT Space space() const { return {first_free, last_free}; }
	RIDGE_HOT static bool has_room(Space space) { return space.next != space.end; }
	Error refusal() const { return Error::full; }

	RIDGE_HOT std::size_t claim(Space &space, u64 id)
	{
		const std::size_t index = space.next;
		Entry &entry = entries[index];
		space.next = static_cast<u32>(entry.link);
		entry = {id, posted};
		++head;
		return index;
	}

	RIDGE_HOT void commit(Space space) { first_free = space.next; }

	template <class Hardware> RIDGE_HOT void append_free(std::size_t index)
	{
		const std::size_t last = last_free;
		entries[last].link = index;
		last_free = index;
		Hardware::link_shared(*this, last, index);
	}

	// Under a CQ's lock. Fails if the WQE is not posted.
	template <class Hardware, class Id> RIDGE_HOT bool retire(std::size_t index, Id &id)
	{
		[[maybe_unused]] auto guard = Env::hold(this->lock);
		if (index >= this->geometry.depth || entries[index].link != posted) [[unlikely]]
			return false;
		const u64 found = entries[index].id;
		entries[index].link = 0;
		id = found;
		append_free<Hardware>(index);
		return true;
	}

	Entry *entries = nullptr;
	u32 head = 0; // requests ever posted
	u32 first_free = 0;
	u32 last_free = 0;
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
	RIDGE_HOT u32 lap_of(u32 counter) const { return counter & geometry.depth ? 0x80 : 0; }

	typename Env::Buffer buffer{};
	CqGeometry geometry{};
};

inline constexpr u32 always_set = 1, never_set = 0;

template <class Env> struct CompletionRing {
	// A copy of `oldest` and `consumed` that a loop keeps in registers.
	struct Cursor {
		u8 *cqe;
		u32 counter;
	};

	RIDGE_HOT Cursor cursor() const { return {oldest, consumed}; }

	// Steps past one entry. It must be followed by commit().
	RIDGE_HOT void advance(Cursor &at)
	{
		at = {at.cqe + step, at.counter + 1};
		turn(at);
	}

	// Finds the next run, if the cursor has just left one.
	RIDGE_HOT void turn(Cursor &at)
	{
		if (at.counter != run_end) [[likely]]
			return;
		run_end += run_mask + 1;
		write_once(lap, entries.lap_of(at.counter));
		at.cqe = entries.cqe(Contiguous<typename Env::Buffer> ? 0 : at.counter);
	}

	RIDGE_HOT void commit(Cursor at)
	{
		write_once(consumed, at.counter);
		write_once(oldest, at.cqe);
	}

	RIDGE_HOT void seek(u32 counter)
	{
		run_end = (counter | run_mask) + 1;
		write_once(consumed, counter);
		write_once(lap, entries.lap_of(counter));
		write_once(oldest, entries.cqe(counter));
	}

	void adopt(const CqeArray<Env> &memory, u32 counter)
	{
		constexpr u32 piece = 4096;
		entries = memory;
		step = memory.geometry.entry_size;
		run_mask = memory.geometry.depth - 1;
		if constexpr (!Contiguous<typename Env::Buffer>)
			run_mask &= piece / memory.geometry.entry_size - 1;
		seek(counter);
	}

	// A process has a flat table, which costs the same however many QPs there are. The kernel's is a
	// tree.
	template <class Cqe> RIDGE_HOT WorkQueues<Env> *find(typename Env::QpTable *qps, const u8 *cqe)
	{
		if constexpr (Env::is_user_space) {
			// That table goes by a number's low bits, so the rest of the dword may stay.
			return Env::find(qps, QpNumber{get<Be32>(cqe + Cqe::qp.offset).value()});
		} else {
			const QpNumber qp = get(cqe, Cqe::qp);
			if (!recent || recent->send.number != raw(qp)) [[unlikely]] {
				WorkQueues<Env> *found = Env::find(qps, qp);
				const bool is_ours =
					found && (found->send.cq == this || found->receive.cq == this);
				recent = is_ours && found->send.is_open ? found : nullptr;
			}
			return recent;
		}
	}

	// The entry at `consumed`, and its lap_of().
	u32 lap = 0;
	// Whether a QP with an SRQ has ever completed here.
	bool serves_srq = false;
	u8 *oldest = nullptr;
	u32 consumed = 0;
	// Guards everything here but the arming, and the tails of the queues that complete here.
	typename Env::template Lock<CompletionLock> lock{};
	// Entries follow each other in memory until these bits of the counter wrap.
	u32 run_mask = 0;
	u32 run_end = 0; // where they next do
	std::size_t step = 0;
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
