// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/events/router.hpp"
#include "fake_card.hpp"

namespace ridge::test {
namespace {

using hw::Eqe;
using hw::EventType;

constexpr EqFormat connectx3_format{.entry_size = 64, .hands_entries_back = false};
constexpr EqFormat infinihost_format{.entry_size = 32, .hands_entries_back = true};

// An event queue, and the card's side of it.
class Events final : EqDoorbells, Pinned {
public:
	static constexpr u32 depth = 512;

	static Result<Box<Events>> create(const EqFormat &format)
	{
		auto events = TRY(make<Events>());
		TRY(events->start(format));
		return events;
	}

	void raise(EventType type, u32 object)
	{
		EXPECT(produced_ - published.load() < depth);
		Eqe &entry = at(produced_);
		if (format_.hands_entries_back)
			EXPECT(entry.get(Eqe::owner));
		const bool owner = !format_.hands_entries_back && (produced_ & depth) != 0;
		entry = Eqe{}.set(Eqe::type, type).set(Eqe::object, object).set(Eqe::owner, owner);
		++produced_;
	}

	bool interrupt() { return queue_->on_interrupt(); }
	Status wait_for_armings(u32 count) const
	{
		return poll_until(patience, [&] { return armings.load() == count; });
	}

	Result<EventRouter::Subscription> subscribe(Subject subject, u32 number, EventListener &listener)
	{
		return router_->subscribe({subject, number, {.asynchronous = &*queue_}}, listener);
	}
	EventRouter::Quarantine quarantine() { return router_->quarantine({.asynchronous = &*queue_}); }

	Relaxed<u32> published;
	u32 largest_step = 0;
	Relaxed<u32> armings;

private:
	Status start(const EqFormat &format)
	{
		format_ = format;
		bench_ = TRY(Bench::create());
		buffer_ = TRY(PagedBuffer::create(bench_->dma(), depth * format.entry_size));
		router_.emplace(bench_->firmware(), bench_->dma().owner());
		queue_.emplace(*router_, static_cast<EqDoorbells &>(*this), format, buffer_.view(), depth);
		for (u32 index = 0; !format.hands_entries_back && index < depth; ++index)
			at(index).set(Eqe::owner, true);
		return {};
	}

	Eqe &at(u32 counter)
	{
		return *static_cast<Eqe *>(
			buffer_.view().at((counter % depth + 1) * format_.entry_size - sizeof(Eqe)));
	}

	void publish(u32 index) override
	{
		largest_step = max(largest_step, index - published.load());
		published.store(index);
	}
	void publish_and_arm(u32 index) override
	{
		publish(index);
		armings.store(armings.load() + 1);
	}

	EqFormat format_{};
	Box<Bench> bench_;
	PagedBuffer buffer_;
	std::optional<EventRouter> router_;
	std::optional<EventQueue> queue_;
	u32 produced_ = 0;
};

struct Counter final : EventListener {
	void on_event(const Eqe &) override { ++events; }
	u32 events = 0;
};

Status an_event_reaches_only_its_own_object()
{
	const auto events = TRY(Events::create(connectx3_format));
	Counter cq, qp, srq;
	const std::array subscriptions{TRY(events->subscribe(Subject::cq, 5, cq)),
				       TRY(events->subscribe(Subject::qp, 5, qp)),
				       TRY(events->subscribe(Subject::srq, 5, srq))};
	for (const auto type : {EventType::completion, EventType::cq_error, EventType::completion,
				EventType::qp_fatal, EventType::last_wqe_reached, EventType::srq_limit}) {
		events->raise(type, 5);
		events->raise(type, 6);
	}
	events->raise(EventType{0x7e}, 5);

	EXPECT(events->interrupt());
	EXPECT_EQ(cq.events, 3);
	EXPECT_EQ(qp.events, 2);
	EXPECT_EQ(srq.events, 1);
	EXPECT(!events->interrupt());
	EXPECT_EQ(events->armings.load(), 2);
	return {};
}

// The router finds low numbers another way than high ones.
Status a_cq_of_any_number_hears_only_while_it_is_subscribed()
{
	const auto events = TRY(Events::create(connectx3_format));
	for (const u32 number : {0, 511, 512, 0xffffff}) {
		Counter cq;
		auto subscription = TRY(events->subscribe(Subject::cq, number, cq));
		events->raise(EventType::completion, number);
		events->interrupt();
		subscription = {};
		events->raise(EventType::completion, number);
		events->interrupt();
		EXPECT_EQ(cq.events, 1);
	}
	return {};
}

Status long_bursts_over_many_laps_lose_nothing()
{
	constexpr u32 bursts = 5, burst = Events::depth - 13;
	for (const EqFormat &format : {connectx3_format, infinihost_format}) {
		const auto events = TRY(Events::create(format));
		Counter cq;
		const auto subscription = TRY(events->subscribe(Subject::cq, 1, cq));
		for (u32 count = 1; count <= bursts * burst; ++count) {
			events->raise(EventType::completion, 1);
			if (count % burst != 0)
				continue;
			events->interrupt();
			TRY(events->wait_for_armings(count / burst));
		}
		EXPECT_EQ(cq.events, bursts * burst);
		EXPECT(events->largest_step <= hw::spare_eqes);
	}
	return {};
}

// Each event has another follow it, as when a process on another CPU keeps pace with the handler.
Status an_endless_stream_holds_up_neither_the_interrupt_nor_a_drain()
{
	struct Echo final : EventListener {
		void on_event(const Eqe &) override
		{
			if (ktime_get_ns() < end_ns.load())
				events->raise(EventType::completion, 1);
		}
		Events *events = nullptr;
		Relaxed<u64> end_ns;
	} echo;

	const auto events = TRY(Events::create(connectx3_format));
	const auto subscription = TRY(events->subscribe(Subject::cq, 1, echo));
	echo.events = events.get();
	echo.end_ns.store(ktime_get_ns() + u64{raw(patience)} * 1'000'000);
	events->raise(EventType::completion, 1);
	events->interrupt();
	events->quarantine();
	EXPECT(ktime_get_ns() < echo.end_ns.load());
	EXPECT_EQ(events->armings.load(), 0);

	echo.end_ns.store(0);
	return events->wait_for_armings(1);
}

Status a_number_has_one_listener()
{
	const auto events = TRY(Events::create(connectx3_format));
	Counter first, second;
	const auto subscription = TRY(events->subscribe(Subject::qp, 9, first));
	EXPECT_ERROR(events->subscribe(Subject::qp, 9, second), EBUSY);
	events->raise(EventType::qp_fatal, 9);
	events->interrupt();
	EXPECT_EQ(first.events, 1);
	return {};
}

Status the_next_user_of_a_number_gets_none_of_its_old_events()
{
	const auto events = TRY(Events::create(connectx3_format));
	Counter destroyed, successor;
	{
		const auto quarantine = events->quarantine();
		TRY(events->subscribe(Subject::qp, 9, destroyed));
		events->raise(EventType::qp_fatal, 9); // while the card still has the QP
	}
	const auto subscription = TRY(events->subscribe(Subject::qp, 9, successor));
	events->interrupt();
	EXPECT_EQ(destroyed.events, 0);
	EXPECT_EQ(successor.events, 0);
	return {};
}

// It needs a second CPU, because a listener runs with interrupts off.
Status destruction_waits_for_a_running_listener()
{
	struct Slow final : EventListener {
		void on_event(const Eqe &) override
		{
			constexpr u64 delay_ns = 300'000'000, patience_ns = 5'000'000'000;
			has_started.store(true);
			for (const u64 start = ktime_get_ns();
			     !is_doomed.load() && ktime_get_ns() - start < patience_ns;)
				continue;
			overlapped.store(is_doomed.load());
			for (const u64 start = ktime_get_ns(); ktime_get_ns() - start < delay_ns;)
				continue;
			has_finished.store(true);
		}
		Relaxed<bool> has_started, is_doomed, overlapped, has_finished;
	} slow;

	const auto events = TRY(Events::create(connectx3_format));
	auto subscription = TRY(events->subscribe(Subject::cq, 3, slow));
	events->raise(EventType::completion, 3);
	const auto destroy = [&] {
		while (!slow.has_started.load())
			cond_resched();
		slow.is_doomed.store(true);
		subscription = {};
		EXPECT(slow.has_finished.load());
	};
	const auto interrupt = [&] {
		events->interrupt();
		EXPECT(slow.overlapped.load());
	};
	const Thread destroyer{destroy, Cpu{0}};
	const Thread handler{interrupt, Cpu{1}};
	return {};
}

SUITE(events, CASE(an_event_reaches_only_its_own_object),
      CASE(a_cq_of_any_number_hears_only_while_it_is_subscribed),
      CASE(long_bursts_over_many_laps_lose_nothing),
      CASE(an_endless_stream_holds_up_neither_the_interrupt_nor_a_drain), CASE(a_number_has_one_listener),
      CASE(the_next_user_of_a_number_gets_none_of_its_old_events),
      CASE(destruction_waits_for_a_running_listener));

} // namespace
} // namespace ridge::test
