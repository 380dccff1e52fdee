// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The state of the queues that a program posts to. It is the same for every format.
//
// A work queue is an array of WQEs, which the card reads, and an array of request IDs, which it never sees.
// A post claims the next WQE and notes the request's ID. A poll learns from a CQE which WQE has finished,
// and retires it.
//
// A QP's queues finish in order, so two counters describe each: `head` belongs to the posting side and
// `tail` to the polling side, and neither side needs the other's lock. An SRQ's requests finish in any
// order, so it has a list of free WQEs, and a poll takes its lock.
//
// Both kinds look alike to post.hpp: space(), has_room(), admit(), claim() and commit().
#pragma once

#include "ridge/queue/environment.hpp"
#include "ridge/queue/geometry.hpp"
#include "ridge/queue/roster.hpp"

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
	// The part of a doorbell that names the queue, in the form that the format's code finds cheapest.
	u32 doorbell = 0;
	u8 *last_wqe = nullptr; // InfiniHost links the next one to it
};

// The free part of a queue, as a post found it. It is kept apart from the queue so that it stays in
// registers.
struct Space {
	u32 next;
	u32 end;
};

// Counters run free and wrap, so only their differences have meaning.
RIDGE_HOT bool is_before(u32 counter, u32 other)
{
	return static_cast<int>(counter - other) < 0;
}

// What a QP's queue does with a post.
enum class Gate : u8 {
	closed,	 // Refuses it: a send in RESET, or a receive on a QP that has no such queue.
	holding, // Writes its WQE, but tells the card only when the QP leaves RESET.
	open,
};

// Which requests of a QP's send or receive queue are outstanding.
template <class Env> struct Ledger {
	RIDGE_HOT std::size_t slot(u32 counter) const { return counter & mask; }
	RIDGE_HOT std::size_t index_of(Space space) const { return slot(space.next); }
	RIDGE_HOT Space space() const
	{
		const u32 end = read_once(tail) + window;
		return {head, end};
	}
	RIDGE_HOT static bool has_room(Space space) { return is_before(space.next, space.end); }
	bool is_closed() const { return gate == Gate::closed; }
	bool is_holding() const { return gate == Gate::holding; }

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

	// The next four need the CQ's lock.
	u32 outstanding() const { return read_once(head) - tail; }
	bool has_outstanding() const { return tail != read_once(head); }

	// Frees the WQE at `index`, and the unsignaled ones before it. Fails if that WQE is not outstanding,
	// so that nothing can complete twice.
	template <class Id> RIDGE_HOT bool retire_through(u32 index, Id &id)
	{
		const std::size_t place = slot(index);
		const u64 found = ids[place];
		const u32 counter = tail + ((static_cast<u32>(place) - tail) & static_cast<u32>(mask));
		if (!is_before(counter, read_once(head))) [[unlikely]]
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
	// The capacity while the queue is open and on its CQ's roster, and else 0. So one comparison admits a
	// usual post, and every other finds no room and asks Ring::admit().
	u32 window = 0;
	// Requests ever posted. Written under the queue's lock.
	u32 head = 0;
	// Requests ever retired. Written under the CQ's lock.
	u32 tail = 0;
	typename Env::QpHandle owner{};
	CompletionRing<Env> *cq = nullptr;
	RosterLinks<Ledger> links;
	Gate gate = Gate::closed;
	bool is_on_roster = false;
	// Its lock is turned off, and its CQ is another thread's. A poll then cannot keep posts out.
	bool is_beyond_polls = false;
	bool is_send = false;
};

// A QP's send or receive queue. These functions need its lock.
template <class Env, class LockClass> struct Ring : Ledger<Env>, WqeArray<Env, LockClass> {
	void open()
	{
		write_once(this->gate, Gate::open);
		join_roster();
	}

	void shut(Gate to)
	{
		write_once(this->gate, to);
		this->window = 0;
	}

	// For a post that has found no room in `space`. Returns the room that there really is.
	Space admit(Space space)
	{
		if (this->is_closed())
			return space;
		if (!this->is_holding())
			join_roster();
		return {space.next, read_once(this->tail) + this->geometry.capacity};
	}

	// This and the next need the CQ's lock too.
	void leave_roster()
	{
		if (std::exchange(this->is_on_roster, false))
			this->cq->roster.remove(*this);
		this->window = 0;
	}

	void forget_requests()
	{
		leave_roster();
		write_once(this->head, 0);
		write_once(this->tail, 0);
	}

private:
	void join_roster()
	{
		if (!std::exchange(this->is_on_roster, true))
			this->cq->roster.join(*this);
		this->window = this->geometry.capacity;
	}
};

template <class Env> struct ReceiveQueue : Ring<Env, ReceiveLock> {
	// Tavor: the size of the first WQE that was held, which a full ring has nowhere else.
	u32 first_held_size = 0;
};

template <class Env> struct SendQueue : Ring<Env, SendLock> {
	// The first segment's flags, for each combination of a request's `signaled` and `solicited`.
	std::array<Be32, 8> flag_words{};
	// See shaped_operations() in send.hpp.
	u32 shaped_operations = 0;
	u32 prefetched = 0; // ConnectX: the WQEs of the headroom that follow the head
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
	u32 lost_sends = 0; // See Kernel::amend_flushed().
	u32 headers_offset = 0;
	u32 buffer_key = 0;
};

// A shared receive queue. The card follows its list of free WQEs too, so the last one is never claimed.
template <class Env> struct SharedQueue : WqeArray<Env, SharedReceiveLock> {
	RIDGE_HOT static std::size_t index_of(Space space) { return space.next; }
	RIDGE_HOT Space space() const { return {first_free, last_free}; }
	RIDGE_HOT static bool has_room(Space space) { return space.next != space.end; }
	static Space admit(Space space) { return space; }
	static constexpr bool is_closed() { return false; }
	static constexpr bool is_holding() { return false; }

	RIDGE_HOT std::size_t claim(Space &space, u64 id)
	{
		const std::size_t index = space.next;
		const Notes noted = notes_of(index);
		space.next = static_cast<u32>(noted.next_free);
		noted.id = id;
		noted.next_free = posted;
		++head;
		return index;
	}

	RIDGE_HOT void commit(Space space) { first_free = space.next; }

	template <class Hardware> RIDGE_HOT void append_free(std::size_t index)
	{
		const std::size_t last = last_free;
		notes_of(last).next_free = index;
		last_free = index;
		Hardware::link_shared(*this, last, index);
	}

	// Under a CQ's lock. Fails if the WQE is not posted.
	template <class Hardware, class Id> RIDGE_HOT bool retire(std::size_t index, Id &id)
	{
		[[maybe_unused]] auto guard = Env::hold(this->lock);
		if (index >= this->geometry.depth) [[unlikely]]
			return false;
		const Notes noted = notes_of(index);
		if (noted.next_free != posted) [[unlikely]]
			return false;
		const u64 found = noted.id;
		noted.next_free = 0;
		id = found;
		append_free<Hardware>(index);
		return true;
	}

	u64 *notes = nullptr; // two words for each WQE
	u32 head = 0;	      // requests ever posted
	u32 first_free = 0;
	u32 last_free = 0;

private:
	struct Notes {
		u64 &id;
		u64 &next_free; // or `posted`
	};
	static constexpr u64 posted = ~0ULL;

	RIDGE_HOT Notes notes_of(std::size_t index) const
	{
		u64 *const pair = notes + 2 * index;
		return {pair[0], pair[1]};
	}
};

// What a completion can refer to.
template <class Env> struct WorkQueues {
	SendQueue<Env> send;
	ReceiveQueue<Env> receive;
	SharedQueue<Env> *shared = nullptr;
	bool is_on_ethernet = false;
};

} // namespace ridge::queue
