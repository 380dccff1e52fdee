// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The poll loops of every format.
//
// A poll takes the CQ's lock and, for each ready entry, finds the QP that it names, retires that request,
// and describes it. Then it tells the card how far it has read. take_any() does this for any entry, and also
// follows a resize and flushes for a dead card. Read it first.
//
// The rest is for speed. Nearly every entry is *plain*: a successful send, RDMA write, RDMA read or receive,
// of a QP that exists. take_plain() handles those without a call, and leaves all others to take_any(). A
// process also looks at the ring before it locks, so that an empty poll writes nothing.
#pragma once

#include "ridge/queue/upkeep.hpp"

namespace ridge::queue {

// A Handle converts to the ring. Passing it on as it came saves finding the ring before each jump.
template <class Env, class Hardware, class Handle = CompletionRing<Env> &> class Poller {
	using Cq = CompletionRing<Env>;
	using Reader = typename Hardware::Reader;
	using Cqe = typename Reader::Cqe;
	using Completion = typename Env::Completion;
	using Describe = Describer<Env, Reader>;
	using Glance = typename Reader::Glance;
	using Cursor = typename Cq::Cursor;
	using Keep = Upkeep<Env, Hardware>;
	static constexpr bool can_invalidate = Hardware::traits.has_extended_requests;

public:
	// What a piece of code is prepared for. The fewer it is, the fewer registers it needs.
	enum Kinds : u8 { sends = 1, own_receives = 2, shared_receives = 4, all = 7 };

	// A process looks before it locks. If there is something, that is only a hint at which code will do.
	RIDGE_HOT static int poll(Handle handle, int wanted, Completion *completions)
	{
		if constexpr (Env::is_user_space) {
			const Cq &cq = handle;
			const u8 *const oldest = read_once(cq.oldest);
			Glance glance{oldest, cq.lap};
			if (!glance.is_ready() && stays_empty(cq, oldest))
				return 0;
			if (wanted == 1 && glance.is_plain_receive())
				return cq.serves_srq ? poll_one<Kinds(own_receives | shared_receives)>(
							       handle, wanted, completions)
						     : poll_one<own_receives>(handle, wanted, completions);
			if (wanted == 1)
				return poll_one<sends>(handle, wanted, completions);
		}
		return poll_many(handle, wanted, completions);
	}

	// Whether a poll would find nothing, as far as can be told without the lock.
	RIDGE_HOT static bool is_idle(const Cq &cq)
	{
		const u8 *const oldest = read_once(cq.oldest);
		return !Reader::is_ready(oldest, read_once(cq.lap)) && stays_empty(cq, oldest);
	}

	// The rest is for a caller that holds the lock. It ends with Reader::publish_index().

	// Takes the entry at the cursor if it is a plain one that names a request, and advances the cursor.
	template <Kinds kinds> RIDGE_HOT static bool take_plain(Cq &cq, Cursor &at, Completion &completion)
	{
		if (!take_plain<kinds>(cq, at.cqe, cq.lap, cq.table, completion))
			return false;
		cq.advance(at);
		return true;
	}

	// The same for a loop, which keeps the ring's lap and table in registers and does its own stepping.
	template <Kinds kinds>
	RIDGE_HOT static bool take_plain(Cq &cq, u8 *cqe, u32 lap, typename Env::QpTable *qps,
					 Completion &completion)
	{
		Glance glance{cqe, lap};
		if (kinds & sends && glance.is_plain_send()) {
			glance.trust();
			WorkQueues<Env> *qp = cq.template find<Cqe>(qps, cqe);
			if (!qp || !qp->send.retire_through(Reader::index_in(qp->send, cqe),
							    completion.wr_id)) [[unlikely]]
				return false;
			Env::set_qp(completion, qp->send.owner);
			Describe::plain_send(cqe, glance.sent(), completion);
		} else if (kinds & own_receives && glance.is_plain_receive()) {
			glance.trust();
			WorkQueues<Env> *qp = cq.template find<Cqe>(qps, cqe);
			if (!qp || !(kinds & shared_receives
					     ? Keep::retire_receive(*qp, cqe, completion.wr_id)
					     : Reader::retire_receive(qp->receive, cqe, completion.wr_id)))
				[[unlikely]]
				return false;
			Env::set_qp(completion, qp->receive.owner);
			Describe::template receive<can_invalidate && !Env::is_user_space>(
				cqe, glance.received(), qp, completion);
		} else {
			return false;
		}
		Reader::hand_back(cqe);
		return true;
	}

	// Whether take_any() would find nothing either.
	RIDGE_HOT static bool is_drained(const Cq &cq, Cursor at)
	{
		return !Reader::is_ready(at.cqe, cq.lap) && cq.routine.holds();
	}

	// Gives the next completion of any kind. Entries that name no request are dropped on the way.
	[[gnu::noinline]] static bool take_any(Cq &cq, Completion &completion)
	{
		// Once this is clear, the ring has all that the card will ever write.
		const bool is_alive = cq.routine.is_card_alive();
		// A card that writes nothing but garbage must not keep us here.
		for (u32 dropped = 0; dropped <= cq.entries.geometry.depth;) {
			if (cq.successor) [[unlikely]]
				Keep::follow_resize(cq);
			u8 *const cqe = cq.oldest;
			if (!Reader::is_ready(cqe, cq.lap))
				return !is_alive && flush(cq, completion);
			Env::Order::reads_before_reads();
			if (cq.successor && Reader::ends_ring(cqe))
				continue;
			if (complete(cq, cqe, completion))
				return true;
			++dropped;
		}
		return false;
	}

private:
	// After a look without the lock has found `oldest` not ready. Whoever moves on from an entry holds
	// the lock and changes cq.oldest, so the look was good if neither shows now. The memory behind an old
	// value of cq.oldest must stay readable.
	RIDGE_HOT static bool stays_empty(const Cq &cq, const u8 *oldest)
	{
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		return cq.routine.holds_unless(Env::is_held(cq.lock)) && glimpse(cq.oldest) == oldest;
	}

	template <Kinds kinds> [[gnu::noipa]] static int poll_one(Handle handle, int, Completion *completion)
	{
		Cq &cq = handle;
		{
			[[maybe_unused]] auto guard = Env::hold(cq.lock);
			Cursor at = cq.cursor();
			if (take_plain<kinds>(cq, at, *completion)) [[likely]] {
				finish(cq, at);
				return 1;
			}
		}
		return poll_rest(handle, 1, completion, 0);
	}

	[[gnu::noinline]] static int poll_many(Handle handle, int wanted, Completion *completions)
	{
		if (wanted <= 0) [[unlikely]]
			return 0;
		Cq &cq = handle;
		int count;
		{
			[[maybe_unused]] auto guard = Env::hold(cq.lock);
			Cursor at = cq.cursor();
			// A process has looked already.
			if (!Env::is_user_space && is_drained(cq, at))
				return 0;
			const u32 first = at.counter, last = first + wanted;
			for (Completion *next = completions; take_run(cq, at, last, next);) {
				if (at.counter == last) {
					finish(cq, at);
					return wanted;
				}
			}
			count = static_cast<int>(at.counter - first);
			if (is_drained(cq, at)) {
				if (count != 0)
					finish(cq, at);
				return count;
			}
			cq.commit(at);
		}
		return poll_rest(handle, wanted, completions, count);
	}

	// Goes up to `last` or to the end of the run, unless an entry is not plain.
	RIDGE_HOT static bool take_run(Cq &cq, Cursor &at, u32 last, Completion *&next)
	{
		const u32 length = sizing::least(last - at.counter, cq.run_end - at.counter), lap = cq.lap;
		auto *const qps = cq.table;
		Completion *const end = next + length;
		at.counter += length;
		do {
			if (!take_plain<all>(cq, at.cqe, lap, qps, *next)) [[unlikely]] {
				at.counter -= end - next;
				return false;
			}
			at.cqe += cq.step;
		} while (++next != end);
		cq.turn(at);
		return true;
	}

	[[gnu::noinline]] static int poll_rest(Handle handle, int wanted, Completion *completions, int count)
	{
		Cq &cq = handle;
		[[maybe_unused]] auto guard = Env::hold(cq.lock);
		while (count < wanted && Poller<Env, Hardware>::take_any(cq, completions[count]))
			++count;
		Reader::publish_index(cq, cq.consumed);
		return count;
	}

	RIDGE_HOT static void finish(Cq &cq, Cursor at)
	{
		cq.commit(at);
		Reader::publish_index(cq, at.counter);
	}

	RIDGE_HOT static bool complete(Cq &cq, u8 *cqe, Completion &completion)
	{
		const QpNumber number = get(cqe, Cqe::qp);
		const bool is_send = Reader::is_send(cqe), is_error = Reader::is_error(cqe);
		SharedQueue<Env> *const xrc = Keep::xrc_queue_of(cq, cqe);
		WorkQueues<Env> *const qp = xrc ? nullptr : cq.template find<Cqe>(cq.table, cqe);
		// The WQE's link must be read before the WQE is retired.
		const std::optional<Cqe> sequel =
			qp && is_error ? Reader::flush_next(*qp, cqe) : std::nullopt;

		const bool is_known =
			!Reader::ends_ring(cqe) &&
			(xrc ? xrc->template retire<Hardware>(Reader::index_in(*xrc, cqe), completion.wr_id)
			     : qp && Keep::retire(*qp, cqe, completion.wr_id));
		if (is_known) {
			if (qp)
				Env::set_qp(completion, qp->send.owner);
			else if constexpr (Env::is_user_space)
				Env::set_qp(completion, raw(number));

			if (is_error)
				describe_error(cqe, completion);
			else if (is_send)
				Describe::send(cqe, completion);
			else
				Describe::template receive<can_invalidate>(cqe, raw(Reader::received(cqe)),
									   qp, completion);
		} else if constexpr (ReportsStrays<Env>) {
			Env::report_stray(cq.table, cq.number, number);
		}

		if (sequel) {
			put(cqe, *sequel);
		} else {
			Reader::hand_back(cqe);
			cq.seek(cq.consumed + 1);
		}
		return is_known;
	}

	static void describe_error(const u8 *cqe, Completion &completion)
	{
		Describe::failure(status_of(get(cqe, Cqe::syndrome)), get(cqe, Cqe::vendor_syndrome),
				  Reader::is_send(cqe), completion);
		if constexpr (ReportsErrors<Env>)
			Env::report_error(completion);
	}

	// Does for a dead card what the error state does on a live one.
	static bool flush(Cq &cq, Completion &completion)
	{
		Ledger<Env> *const ledger = Keep::first_outstanding(cq);
		if (!ledger || !ledger->retire_oldest(completion.wr_id))
			return false;
		Env::set_qp(completion, ledger->owner);
		Describe::failure(Status::flushed, 0, ledger->is_send, completion);
		if constexpr (requires { Env::amend_flushed(completion); })
			Env::amend_flushed(completion);
		return true;
	}
};

} // namespace ridge::queue
