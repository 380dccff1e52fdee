// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What happens to a CQ's entries other than by a poll. All of it needs the CQ's lock.
//
// A *purge* removes the entries of a QP or an SRQ that is going. The others move up towards the newest, so
// that the gap opens at the old end of the ring, where the consumer index can pass it.
//
// In a *resize* the card moves to a new ring at a moment of its own, while polls go on. Whoever first sees
// that it has, a poll or the resizer, copies the unpolled entries to just before the card's first one there.
#pragma once

#include "ridge/queue/completion.hpp"

namespace ridge::queue {

template <class Env, class Hardware> class Upkeep {
	using Cq = CompletionRing<Env>;
	using Reader = typename Hardware::Reader;
	using Cqe = typename Reader::Cqe;

public:
	// These two free the WQE that an entry names, or fail if it names no outstanding request.
	template <class Id> RIDGE_HOT static bool retire(WorkQueues<Env> &qp, const u8 *cqe, Id &id)
	{
		return Reader::is_send(cqe) ? qp.send.retire_through(Reader::index_in(qp.send, cqe), id)
					    : retire_receive(qp, cqe, id);
	}

	template <class Id> RIDGE_HOT static bool retire_receive(WorkQueues<Env> &qp, const u8 *cqe, Id &id)
	{
		if (qp.shared)
			return qp.shared->template retire<Hardware>(Reader::index_in(*qp.shared, cqe), id);
		return Reader::retire_receive(qp.receive, cqe, id);
	}

	static SharedQueue<Env> *xrc_queue_of(const Cq &cq, const u8 *cqe)
	{
		if constexpr (Env::is_user_space) {
			if (const std::optional<SrqNumber> number = Reader::xrc_srq(cqe))
				return Env::find(cq.xrc_queues, *number);
		}
		return nullptr;
	}

	// For a dead card: a queue that has a request to flush, or null. Those without leave the roster until
	// their next post, so that no later poll has to pass them.
	static Ledger<Env> *first_outstanding(Cq &cq)
	{
		for (u32 left = cq.roster.size(); left != 0; --left) {
			Ledger<Env> &ledger = cq.roster.current();
			if (ledger.has_outstanding())
				return &ledger;
			if (ledger.is_beyond_polls)
				cq.roster.pass_turn();
			else if (!dismiss_if_idle(ledger))
				return &ledger;
		}
		return nullptr;
	}

	static bool has_completions(Cq &cq)
	{
		follow_resize(cq);
		return Reader::is_ready(cq.oldest, cq.lap) ||
		       (!cq.routine.is_card_alive() && first_outstanding(cq));
	}

	// Removes a QP's entries once the card can add no more of them, and gives its SRQ their WQEs back.
	static void purge(Cq &cq, WorkQueues<Env> &qp)
	{
		cq.recent = nullptr;
		const bool may_have_sends = qp.send.cq == &cq && qp.send.has_outstanding();
		const bool may_have_receives =
			qp.receive.cq == &cq && (qp.shared || qp.receive.has_outstanding());
		if (!may_have_sends && !may_have_receives)
			return;
		remove_if(cq, [&](const u8 *cqe) {
			if (raw(get(cqe, Cqe::qp)) != qp.send.number)
				return false;
			if (u64 id; qp.shared && !Reader::is_send(cqe))
				retire_receive(qp, cqe, id);
			return true;
		});
	}

	static void purge_unknown_srqs(Cq &cq)
	{
		remove_if(cq, [&](const u8 *cqe) { return Reader::xrc_srq(cqe) && !xrc_queue_of(cq, cqe); });
	}

	// The counter behind the last entry that the card has written to this ring.
	static u32 end_of(const Cq &cq)
	{
		u32 end = cq.consumed;
		while (end - cq.consumed < cq.entries.geometry.depth && is_ready(cq.entries, end)) {
			Env::Order::reads_before_reads();
			if (cq.successor && Reader::ends_ring(cq.entries.cqe(end)))
				break;
			++end;
		}
		return end;
	}

	// Moves to the new ring of a resize, if the card shows that it has.
	static void follow_resize(Cq &cq)
	{
		if (!cq.successor)
			return;
		const u32 end = end_of(cq);
		if (Reader::has_moved(cq, end))
			move(cq, end);
	}

	// Puts the entries before `end` into the new ring, just before the card's first entry there.
	static void move(Cq &cq, u32 end)
	{
		const CqeArray<Env> ring = *cq.successor;
		const u32 shift = Reader::resumes_at(cq, end) - end;
		// Only a broken card accepts a ring that is too small.
		const u32 start = end - sizing::least(end - cq.consumed, ring.geometry.capacity());
		for (u32 counter = start; counter != end; ++counter)
			copy(cq.entries, counter, ring, counter + shift);

		cq.announced += start + shift - cq.consumed;
		cq.adopt(ring, start + shift);
		end_resize(cq);
	}

	// The entry that ended the old ring counts as consumed.
	static void announce_move(Cq &cq)
	{
		if constexpr (Hardware::traits.marks_resize)
			Reader::publish_index(cq, cq.consumed);
	}

	static void end_resize(Cq &cq)
	{
		cq.successor.reset();
		cq.routine.resume();
	}

private:
	static bool dismiss_if_idle(Ledger<Env> &ledger)
	{
		const auto dismiss = [](auto &queue) {
			[[maybe_unused]] auto guard = Env::hold(queue.lock);
			if (queue.has_outstanding())
				return false;
			queue.leave_roster();
			return true;
		};
		return ledger.is_send ? dismiss(static_cast<SendQueue<Env> &>(ledger))
				      : dismiss(static_cast<ReceiveQueue<Env> &>(ledger));
	}

	static bool is_ready(const CqeArray<Env> &ring, u32 counter)
	{
		return Reader::is_ready(ring.cqe(counter), ring.lap_of(counter));
	}

	static void copy(const CqeArray<Env> &from, u32 source, const CqeArray<Env> &to, u32 target)
	{
		put(to.cqe(target), Reader::on_lap(get<Cqe>(from.cqe(source)), to.lap_of(target)));
	}

	// The others close up, in order.
	template <class Test> static void remove_if(Cq &cq, Test is_unwanted)
	{
		follow_resize(cq);
		u32 removed = 0;
		for (u32 counter = end_of(cq); counter-- != cq.consumed;) {
			if (is_unwanted(cq.entries.cqe(counter)))
				++removed;
			else if (removed != 0)
				copy(cq.entries, counter, cq.entries, counter + removed);
		}
		if (removed == 0)
			return;

		for (u32 i = 0; i < removed; ++i)
			Reader::hand_back(cq.entries.cqe(cq.consumed + i));
		Env::Order::writes_before_writes();
		cq.seek(cq.consumed + removed);
		Reader::publish_index(cq, cq.consumed);
	}
};

} // namespace ridge::queue
