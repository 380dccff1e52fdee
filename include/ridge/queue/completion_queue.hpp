// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The data path of a CQ.
#pragma once

#include "ridge/queue/dispatch.hpp"
#include "ridge/queue/poll.hpp"

namespace ridge::queue {

template <class Env> struct CqSetup {
	Format format;
	CqGeometry geometry;
	typename Env::Buffer buffer; // zeroed
	typename Env::Uar uar;
	void *index_record; // zeroed; ConnectX's CqRecord, or Arbel's consumer index record
	void *arm_record;   // Arbel only
	typename Env::QpTable *table;
	// A word that goes from 1 to 0 once the card can write no more. From then on a poll that has taken
	// all of the card's entries flushes the outstanding requests of the CQ's QPs.
	const u32 *liveness = nullptr;
	// The XRC SRQs that complete here.
	typename Env::SrqTable *xrc_queues = nullptr;
	bool has_ethernet = false; // the device has such a port
};

// It owns nothing: its memory must outlive it.
template <class Env> class CompletionQueue {
public:
	// Before the card is given the CQ.
	void init(const CqSetup<Env> &setup)
	{
		format_ = setup.format;
		ring_.adopt({setup.buffer, setup.geometry}, 0);
		ring_.uar = setup.uar;
		ring_.index_record = static_cast<u8 *>(setup.index_record);
		ring_.arm_record = static_cast<u8 *>(setup.arm_record);
		ring_.table = setup.table;
		ring_.xrc_queues = setup.xrc_queues;
		ring_.routine.follow(setup.liveness);
		with_polling_hardware<Env>(format_, setup.has_ethernet, [this]<class Hardware>(Hardware) {
			Hardware::Reader::prepare(ring_.entries);
			if constexpr (!Env::is_user_space)
				poll_ = Poller<Env, Hardware>::poll;
		});
	}

	// After init() and before any use. A provider learns the number only once the card has the CQ.
	void set_number(CqNumber number)
	{
		ring_.number = number;
		with_hardware<Env>(format_,
				   [this]<class Hardware>(Hardware) { Hardware::label_records(ring_); });
	}

	// For the kernel. A process has one format for each context, and calls the Poller itself.
	int poll(int wanted, typename Env::Completion *completions)
	{
		return poll_(ring_, wanted, completions);
	}

	// Whether a poll would find something.
	bool has_completions()
	{
		bool found = false;
		with_upkeep([&]<class Keep>(Keep) { found = Keep::has_completions(ring_); });
		return found;
	}

	void arm(bool solicited_only)
	{
		[[maybe_unused]] auto guard = Env::hold(ring_.arm_lock);
		with_hardware<Env>(format_, [&]<class Hardware>(Hardware) {
			Hardware::Reader::arm(ring_, solicited_only);
		});
	}

	// Once for each completion event, before the consumer hears of it.
	void note_event() { __atomic_fetch_add(&ring_.arm_sequence, 1, __ATOMIC_RELAXED); }

	// Comes before the card is told of the new, zeroed buffer, and fails if the entries do not fit there.
	// One of the next two follows the card's answer. Polls and purges may go on throughout.
	Error begin_resize(const CqGeometry &geometry, const typename Env::Buffer &buffer)
	{
		const CqeArray<Env> successor{buffer, geometry};
		with_hardware<Env>(format_,
				   [&]<class Hardware>(Hardware) { Hardware::Reader::prepare(successor); });

		Error error = Error::invalid;
		with_upkeep([&]<class Keep>(Keep) {
			if (Keep::end_of(ring_) - ring_.consumed > geometry.capacity())
				return;
			ring_.successor = successor;
			ring_.routine.suspend();
			error = Error::none;
		});
		return error;
	}

	// Afterwards the old buffer is out of use, apart from a poll's first look.
	void finish_resize()
	{
		with_upkeep([this]<class Keep>(Keep) {
			if (ring_.successor)
				Keep::move(ring_, Keep::end_of(ring_));
			Keep::announce_move(ring_);
		});
	}

	// Returns false if the card moved to the new buffer although it reported a failure. That one is then
	// in use.
	bool cancel_resize()
	{
		bool is_undone = false;
		with_upkeep([&]<class Keep>(Keep) {
			is_undone = ring_.successor.has_value();
			Keep::end_resize(ring_);
		});
		return is_undone;
	}

	// Removes a QP's entries. `then` runs before any other poll does.
	template <class Action> void purge(WorkQueues<Env> &qp, Action then)
	{
		with_upkeep([&]<class Keep>(Keep) {
			Keep::purge(ring_, qp);
			then();
		});
	}

	// Removes the entries of XRC SRQs that are no longer in the CQ's table. Afterwards no poll uses
	// those.
	void purge_unknown_srqs()
	{
		with_upkeep([this]<class Keep>(Keep) { Keep::purge_unknown_srqs(ring_); });
	}

	CompletionRing<Env> &ring() { return ring_; }

private:
	template <class Action> void with_upkeep(Action action)
	{
		[[maybe_unused]] auto guard = Env::hold(ring_.lock);
		with_hardware<Env>(format_,
				   [&]<class Hardware>(Hardware) { action(Upkeep<Env, Hardware>{}); });
	}

	CompletionRing<Env> ring_;
	int (*poll_)(CompletionRing<Env> &, int, typename Env::Completion *) = nullptr;
	Format format_{};
};

} // namespace ridge::queue
