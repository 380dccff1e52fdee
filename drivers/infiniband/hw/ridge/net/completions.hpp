// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The CQ of one send or receive queue. Its user's NAPI poll serialises the reading.
#pragma once

#include "net/parts.hpp"
#include "ridge/hw/connectx/doorbell.hpp"

namespace ridge::net {

class Completions final : CqListener, Pinned {
public:
	Completions(const QueueParts &parts, napi_struct &napi)
		: parts_(parts), napi_(napi), cq_(parts.nic.adapter, *this)
	{
	}

	Status start(u32 channel, u32 depth, bool has_timestamps);
	CqNumber number() const { return cq_.number(); }
	Status moderate(Moderation moderation)
	{
		return cq_.moderate(moderation.frames, moderation.microseconds);
	}

	bool has_any() const
	{
		const auto &stored =
			reinterpret_cast<const volatile u32 &>(oldest_->dword_of(cx::Cqe::owner));
		return ((stored ^ owner_.stored()) & Be32{cx::Cqe::owner.mask}.stored()) == 0;
	}
	const cx::Cqe &oldest() const
	{
		barrier::load_then_load();
		return *oldest_;
	}
	// The entry stays readable until publish().
	void pop()
	{
		oldest_ += cqes_per_entry_;
		if ((++consumed_ & page_mask_) == 0) [[unlikely]]
			find_oldest();
	}
	u32 consumed() const { return consumed_; }

	// Lets the card use the popped entries again. It comes before any request that may complete there.
	void publish()
	{
		barrier::load_then_store();
		store(record_->dword_of(cx::CqRecord::consumer_index),
		      cx::CqRecord::consumer_index.encode(consumed_));
		barrier::store_then_store();
	}

	// Asks for an interrupt, unless one is owed already.
	void arm()
	{
		if (const u32 next = interrupts() + 1; armed_for_ != next)
			ask_for_interrupt(next);
	}
	bool is_armed() const { return armed_for_ == interrupts() + 1; }
	u32 interrupts() const { return interrupts_.load(); }

	// From now on it does not interrupt, and the interface is told to replace its queues.
	void fail();
	bool has_failed() const { return has_failed_.load(); }

private:
	void find_oldest();
	void ask_for_interrupt(u32 next);
	void on_completions() override;
	void on_failure() override { fail(); }
	void on_card_dead() override {}

	const QueueParts &parts_;
	napi_struct &napi_;
	PagedBuffer::View ring_{};
	cx::CqRecord *record_ = nullptr;
	const cx::Cqe *oldest_ = nullptr;
	Be32 owner_{}; // What the card writes in this lap.
	u32 depth_ = 0;
	u32 page_mask_ = 0; // Of the entries that lie together.
	u32 cqes_per_entry_ = 0;
	u32 offset_ = 0;
	u32 consumed_ = 0;
	u32 armed_for_ = 0; // The interrupt that was last asked for, counted from 1.
	Relaxed<u32> interrupts_;
	Relaxed<bool> has_failed_;
	Cq cq_;
};

} // namespace ridge::net
