// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The poll loops of every format.
#pragma once

#include "ridge/queue/upkeep.hpp"

namespace ridge::queue {

template <class Env, class Hardware> class Poller {
	using Cq = CompletionRing<Env>;
	using Reader = typename Hardware::Reader;
	using Cqe = typename Reader::Cqe;
	using Completion = typename Env::Completion;
	using Describe = Describer<Env, Reader>;
	using Keep = Upkeep<Env, Hardware>;

public:
	RIDGE_HOT static int poll(Cq &cq, int wanted, Completion *completions)
	{
		if (is_idle(cq))
			return 0;
		return wanted == 1 ? poll_one(cq, completions) : poll_many(cq, wanted, completions);
	}

	// Whether a poll would find nothing, as far as can be told without the lock. Whoever moves on from an
	// entry holds the lock and changes `oldest`, so the look is good if neither shows afterwards. The
	// memory behind an old value of `oldest` must stay readable.
	RIDGE_HOT static bool is_idle(const Cq &cq)
	{
		if constexpr (Env::is_user_space) {
			const u8 *const oldest = read_once(cq.oldest);
			if (Reader::is_ready(oldest, read_once(cq.lap)))
				return false;
			__atomic_thread_fence(__ATOMIC_ACQUIRE);
			return read_once(*read_once(cq.is_routine)) && !Env::is_held(cq.lock) &&
			       read_once(cq.oldest) == oldest;
		}
		return false;
	}

	// The rest is for a caller that holds the lock. It ends with Reader::publish_index().

	// Takes the oldest entry if it is a plain one that names a request, and then gives its kind.
	RIDGE_HOT static Glance::Kind take_plain(Cq &cq, Completion &completion)
	{
		u8 *const cqe = cq.oldest;
		const Glance glance = Reader::glance(cqe, cq.lap);
		if (glance.kind == Glance::plain_send) {
			WorkQueues<Env> *qp = cq.find(get(cqe, Cqe::qp));
			if (!qp || !qp->send.retire_through(Reader::index_in(qp->send, cqe),
							    completion.wr_id)) [[unlikely]]
				return Glance::other;
			Env::set_qp(completion, qp->send.owner);
			Describe::plain_send(cqe, glance.code, completion);
		} else if (glance.kind == Glance::plain_receive) {
			WorkQueues<Env> *qp = cq.find(get(cqe, Cqe::qp));
			if (!qp || !Keep::retire_receive(*qp, cqe, completion.wr_id)) [[unlikely]]
				return Glance::other;
			Env::set_qp(completion, qp->receive.owner);
			Describe::receive(cqe, glance.code, qp, completion);
		} else {
			return glance.kind;
		}
		Reader::hand_back(cqe);
		cq.advance();
		return glance.kind;
	}

	RIDGE_HOT static bool was_taken(Glance::Kind kind)
	{
		return kind == Glance::plain_send || kind == Glance::plain_receive;
	}

	// Whether take_any() would find nothing either.
	RIDGE_HOT static bool is_drained(const Cq &cq, Glance::Kind kind)
	{
		return kind == Glance::empty && read_once(*cq.is_routine);
	}

	// Gives the next completion of any kind. Entries that name no request are dropped on the way.
	[[gnu::noinline]] static bool take_any(Cq &cq, Completion &completion)
	{
		// Once this is clear, the ring has all that the card will ever write.
		const bool is_alive = read_once(*cq.liveness);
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
	[[gnu::noinline]] static int poll_one(Cq &cq, Completion *completion)
	{
		{
			[[maybe_unused]] const auto guard = Env::hold(cq.lock);
			const Glance::Kind kind = take_plain(cq, *completion);
			if (was_taken(kind)) [[likely]] {
				Reader::publish_index(cq);
				return 1;
			}
			if (is_drained(cq, kind))
				return 0;
		}
		return poll_rest(cq, 1, completion, 0);
	}

	[[gnu::noinline]] static int poll_many(Cq &cq, int wanted, Completion *completions)
	{
		if (wanted <= 0) [[unlikely]]
			return 0;
		Completion *next = completions, *const end = completions + wanted;
		{
			[[maybe_unused]] const auto guard = Env::hold(cq.lock);
			Glance::Kind kind;
			while (was_taken(kind = take_plain(cq, *next))) [[likely]] {
				if (++next == end) [[unlikely]] {
					Reader::publish_index(cq);
					return wanted;
				}
			}
			if (is_drained(cq, kind)) {
				if (next != completions)
					Reader::publish_index(cq);
				return next - completions;
			}
		}
		return poll_rest(cq, wanted, completions, next - completions);
	}

	[[gnu::noinline]] static int poll_rest(Cq &cq, int wanted, Completion *completions, int count)
	{
		[[maybe_unused]] const auto guard = Env::hold(cq.lock);
		while (count < wanted && take_any(cq, completions[count]))
			++count;
		Reader::publish_index(cq);
		return count;
	}

	RIDGE_HOT static bool complete(Cq &cq, u8 *cqe, Completion &completion)
	{
		const QpNumber number = get(cqe, Cqe::qp);
		const bool is_send = Reader::is_send(cqe), is_error = Reader::is_error(cqe);
		SharedQueue<Env> *const xrc = Keep::xrc_queue_of(cq, cqe);
		WorkQueues<Env> *const qp = xrc ? nullptr : cq.find(number);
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
				Describe::receive(cqe, raw(Reader::received(cqe)), qp, completion);
		} else if constexpr (ReportsStrays<Env>) {
			Env::report_stray(cq.number, number);
		}

		if (sequel) {
			put(cqe, *sequel);
		} else {
			Reader::hand_back(cqe);
			cq.advance();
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
		return true;
	}
};

} // namespace ridge::queue
