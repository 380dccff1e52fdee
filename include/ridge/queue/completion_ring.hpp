// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The state of a CQ. It is the same for every format.
//
// The card writes entries (CQEs) into a ring, and a poll consumes them in order. `consumed` counts them, and
// `oldest` points to the next. The ring's memory may be in pieces, so a poll steps through a *run* of
// entries that lie side by side, and looks the address up only where a run ends. A *lap* is one pass round
// the whole ring.
#pragma once

#include "ridge/queue/work_queue.hpp"

namespace ridge::queue {

// The memory of a CQ.
template <class Env> struct CqeArray {
	RIDGE_HOT u8 *cqe(u32 counter) const
	{
		const u32 start = (counter & (geometry.depth - 1)) * geometry.entry_size;
		return static_cast<u8 *>(buffer.at(start + geometry.cqe_offset()));
	}

	// What ConnectX puts in the owner bit on that counter's lap, in its place in an entry's last byte.
	RIDGE_HOT u32 lap_of(u32 counter) const
	{
		constexpr u32 owner_bit = 0x80;
		return counter & geometry.depth ? owner_bit : 0;
	}

	typename Env::Buffer buffer{};
	CqGeometry geometry{};
};

// Whether a ring without entries means that there is nothing to report. It does not once the card has died,
// nor during a resize. Every empty poll asks, so both cases are one word to read: the card's liveness, or
// for the time of a resize a zero.
class Routine {
public:
	void follow(const u32 *liveness) { word_ = liveness_ = liveness ? liveness : &set; }
	void suspend() { write_once(word_, &clear); }
	void resume() { write_once(word_, liveness_); }

	RIDGE_HOT bool holds() const { return word() != 0; }
	// The word is 0 or 1, so one comparison tests both. That is a tenth of an empty poll.
	RIDGE_HOT bool holds_unless(bool exception) const { return word() > u32{exception}; }
	bool is_card_alive() const { return read_once(*liveness_) != 0; }

private:
	static constexpr u32 set = 1, clear = 0;

	RIDGE_HOT u32 word() const { return read_once(*read_once(word_)); }

	const u32 *word_ = &set;
	const u32 *liveness_ = &set;
};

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
		// A ring in one piece is a single run, which starts again at its first entry.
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
		entries = memory;
		step = memory.geometry.entry_size;
		run_mask = memory.geometry.depth - 1;
		if constexpr (!Contiguous<typename Env::Buffer>)
			run_mask &= buffer_piece_size / memory.geometry.entry_size - 1;
		seek(counter);
	}

	// The QP that an entry names, or null. `qps` is `table`, which a loop keeps in a register.
	template <class Cqe> RIDGE_HOT WorkQueues<Env> *find(typename Env::QpTable *qps, const u8 *cqe)
	{
		// A process's table is flat, and masks a number itself.
		if constexpr (Env::is_user_space)
			return Env::find(qps, QpNumber{get_with_neighbours(cqe, Cqe::qp)});
		else
			return find_in_tree(qps, get(cqe, Cqe::qp));
	}

	// The lap_of() of the entry at `consumed`.
	u32 lap = 0;
	// Whether a QP with an SRQ has ever completed here. It is only a hint at which code to poll with.
	bool serves_srq = false;
	u8 *oldest = nullptr;
	u32 consumed = 0;
	// Guards everything here but the arming, and the tails of the queues that complete here.
	typename Env::template Lock<CompletionLock> lock{};
	// A run ends when these bits of the counter wrap.
	u32 run_mask = 0;
	u32 run_end = 0; // where they next do
	std::size_t step = 0;
	Routine routine;
	typename Env::QpTable *table = nullptr;
	u8 *index_record = nullptr;
	CqeArray<Env> entries;
	WorkQueues<Env> *recent = nullptr; // The kernel's last find(). A purge clears it.
	typename Env::Uar uar{};
	CqNumber number{};
	u32 announced = 0; // Tavor: `consumed` as the card knows it

	std::optional<CqeArray<Env>> successor; // during a resize
	Roster<Ledger<Env>> roster;
	typename Env::SrqTable *xrc_queues = nullptr;

	// Keeps a record and its doorbell together.
	typename Env::template Lock<CompletionLock> arm_lock{};
	u8 *arm_record = nullptr;
	u32 arm_sequence = 1;

private:
	RIDGE_HOT WorkQueues<Env> *find_in_tree(typename Env::QpTable *qps, QpNumber qp)
	{
		if (recent && recent->send.number == raw(qp)) [[likely]]
			return recent;
		WorkQueues<Env> *found = Env::find(qps, qp);
		if (!found || (found->send.cq != this && found->receive.cq != this))
			return nullptr;
		// A closed QP's entries count until they are purged, or its SRQ would lose their WQEs. But it
		// is not remembered, since it may be past its purge and about to be freed.
		recent = read_once(found->send.gate) == Gate::open ? found : nullptr;
		return found;
	}
};

} // namespace ridge::queue
