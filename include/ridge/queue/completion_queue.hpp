// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The data path of a CQ.
#pragma once

#include "ridge/queue/dispatch.hpp"

namespace ridge::queue {

template <class Env> struct CqSetup {
	Format format;
	CqGeometry geometry;
	typename Env::Buffer buffer; // zeroed
	typename Env::Uar uar;
	void *index_record; // zeroed; ConnectX's CqRecord, or Arbel's consumer index record
	void *arm_record;   // Arbel only
	typename Env::QpTable *table;
};

// It owns nothing: its memory must outlive it.
template <class Env> class CompletionQueue {
public:
	// Before the card is given the CQ.
	void init(const CqSetup<Env> &setup)
	{
		format_ = setup.format;
		ring_.geometry = setup.geometry;
		ring_.buffer = setup.buffer;
		ring_.uar = setup.uar;
		ring_.index_record = static_cast<u8 *>(setup.index_record);
		ring_.arm_record = static_cast<u8 *>(setup.arm_record);
		ring_.table = setup.table;
		with_hardware<Env>(format_, [this]<class Hardware>(Hardware) {
			Hardware::Reader::prepare(ring_);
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

	int poll(int wanted, typename Env::Completion *completions)
	{
		return poll_(ring_, wanted, completions);
	}

	void arm(bool solicited_only)
	{
		[[maybe_unused]] const auto guard = Env::hold(ring_.lock);
		with_hardware<Env>(format_, [&]<class Hardware>(Hardware) {
			Hardware::Reader::arm(ring_, solicited_only);
		});
	}

	// Once for each completion event, before the consumer hears of it.
	void note_event() { __atomic_fetch_add(&ring_.arm_sequence, 1, __ATOMIC_RELAXED); }

	void purge(WorkQueues<Env> &qp)
	{
		with_hardware<Env>(
			format_, [&]<class Hardware>(Hardware) { Poller<Env, Hardware>::purge(ring_, qp); });
	}

	CompletionRing<Env> &ring() { return ring_; }

private:
	CompletionRing<Env> ring_;
	int (*poll_)(CompletionRing<Env> &, int, typename Env::Completion *) = nullptr;
	Format format_{};
};

} // namespace ridge::queue
