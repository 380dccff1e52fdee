// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/events/router.hpp"

#include "core/command/trace.hpp"
#include "runtime/barrier.hpp"

namespace ridge::inline core {

using hw::Eqe;

EventQueue::EventQueue(EventRouter &router, EqDoorbells &doorbells, const EqFormat &format,
		       PagedBuffer::View buffer, u32 depth)
	: router_(router), doorbells_(doorbells), format_(format), buffer_(buffer), depth_(depth),
	  run_mask_(min(depth, u32{page_size} / format.entry_size) - 1), oldest_(&entry(0))
{
	// Otherwise the firmware sets the owner bits when it takes the queue (rules 21 and 22).
	if (format.hands_entries_back)
		for (u32 counter = 0; counter < depth; ++counter)
			entry(counter).set(Eqe::owner, true);
}

void EventQueue::arm()
{
	const auto held = lock_.hold();
	doorbells_.publish_and_arm(consumed_);
}

[[gnu::flatten]] bool EventQueue::on_interrupt()
{
	const auto held = lock_.hold();
	return serve();
}

void EventQueue::serve_backlog()
{
	as_handler([this] { serve(); });
}

bool EventQueue::serve()
{
	const u32 handled = handle_batch();
	if (handled == hw::spare_eqes && is_ready(*oldest_)) {
		publish();
		backlog_.run_now();
	} else if (!router_.is_card_stopping()) {
		doorbells_.publish_and_arm(consumed_);
	}
	return handled > 0;
}

// The queue is armed, or an interrupt or the backlog's work is on its way, so there is no need to arm it.
// After one lap, whatever is left is newer than this call.
void EventQueue::drain()
{
	for (u32 total = 0; total < depth_; total += hw::spare_eqes) {
		u32 handled = 0;
		as_handler([&] {
			handled = handle_batch();
			if (handled > 0)
				publish();
		});
		if (handled < hw::spare_eqes)
			return;
		cond_resched();
	}
}

// With more between two publications, a burst would look like an overflow to the card (rule 19).
u32 EventQueue::handle_batch()
{
	lock_.assert_held();
	u32 handled = 0;
	for (; handled < hw::spare_eqes && is_ready(*oldest_); ++handled) {
		barrier::load_then_load();
		handle(*oldest_);
		barrier::load_then_store();
		consume();
	}
	return handled;
}

void EventQueue::handle(const Eqe &event)
{
	if (ridge_traces_event()) [[unlikely]]
		router_.trace(event);
	if (event.get(Eqe::type) != hw::EventType::completion) [[unlikely]]
		return router_.route(event);

	const u32 cq = event.get(Eqe::object);
	if (!router_.is_card_stopping())
		doorbells_.acknowledge_completion(CqNumber{cq});
	router_.deliver(Subject::cq, cq, event);
}

void EventQueue::consume()
{
	if (format_.hands_entries_back)
		oldest_->set(Eqe::owner, true);
	if (++consumed_ & run_mask_) [[likely]]
		oldest_ = reinterpret_cast<Eqe *>(reinterpret_cast<u8 *>(oldest_) + format_.entry_size);
	else
		oldest_ = &entry(consumed_);
}

void EventQueue::publish()
{
	if (!router_.is_card_stopping())
		doorbells_.publish(consumed_);
}

// A large entry has the event at its end.
Eqe &EventQueue::entry(u32 counter) const
{
	const std::size_t end = std::size_t{(counter & (depth_ - 1)) + 1} * format_.entry_size;
	return *static_cast<Eqe *>(buffer_.at(end - sizeof(Eqe)));
}

bool EventQueue::is_ready(const Eqe &entry) const
{
	const auto &stored = reinterpret_cast<const volatile u32 &>(entry.dword_of(Eqe::owner));
	const bool owner = Eqe::owner.decode(Be32::from_stored(stored).value());
	const bool odd_lap = (consumed_ & depth_) != 0;
	return format_.hands_entries_back ? !owner : owner == odd_lap;
}

void EventSources::drain() const
{
	asynchronous->drain();
	if (completions)
		completions->drain();
}

EventRouter::Quarantine EventRouter::quarantine(const EventSources &sources)
{
	__atomic_add_fetch(&unsettled_, 1, __ATOMIC_SEQ_CST);
	return Quarantine{*this, sources};
}

void EventRouter::take_back(const EventSources &sources)
{
	sources.drain();
	__atomic_sub_fetch(&unsettled_, 1, __ATOMIC_SEQ_CST);
}

EventListener **EventRouter::shortcut_to(Subject subject, u32 number)
{
	return subject == Subject::cq && number < shortcuts_.size() ? &shortcuts_[number] : nullptr;
}

// Ports and the card itself have no quarantine.
void EventRouter::count_unsettled(Subject subject, int change)
{
	if (subject < Subject::port)
		__atomic_add_fetch(&unsettled_, change, __ATOMIC_SEQ_CST);
}

Result<EventRouter::Subscription> EventRouter::subscribe(const Registration &registration,
							 EventListener &listener)
{
	TRY(listeners_[raw(registration.subject)].insert(registration.number, listener)).forget();
	if (EventListener **shortcut = shortcut_to(registration.subject, registration.number))
		__atomic_store_n(shortcut, &listener, __ATOMIC_RELEASE);
	count_unsettled(registration.subject, -1);
	return Subscription{*this, registration};
}

void EventRouter::take_back(const Registration &registration)
{
	count_unsettled(registration.subject, +1);
	if (EventListener **shortcut = shortcut_to(registration.subject, registration.number))
		__atomic_store_n(shortcut, nullptr, __ATOMIC_RELEASE);
	listeners_[raw(registration.subject)].take_back(registration.number);
	registration.sources.drain();
}

void EventRouter::trace(const Eqe &event) const
{
	trace::event(log_, event);
}

void EventRouter::route(const Eqe &event)
{
	using enum hw::EventType;
	switch (event.get(Eqe::type)) {
	case cq_error:
		return deliver(Subject::cq, event.get(Eqe::object), event);
	case path_migrated:
	case communication_established:
	case send_queue_drained:
	case qp_fatal:
	case path_migration_failed:
	case qp_invalid_request:
	case qp_access_error:
	case last_wqe_reached:
		return deliver(Subject::qp, event.get(Eqe::object), event);
	case srq_fatal:
	case srq_limit:
		return deliver(Subject::srq, event.get(Eqe::object), event);
	case fatal_warning:
	case recoverable_error:
		return deliver(Subject::hardware, 0, event);
	case operation_required:
		__atomic_add_fetch(&requests_, 1, __ATOMIC_SEQ_CST);
		return deliver(Subject::request, 0, event);
	case port_change:
		return deliver(Subject::port, event.get(Eqe::changed_port), event);
	case port_management:
		return deliver(Subject::port, event.get(Eqe::managed_port), event);
	case card_fatal:
	case eq_overflow:
		return deliver(Subject::card, 0, event);
	case command:
		return commands_.complete(event.get(Eqe::token), event.get(Eqe::status),
					  event.get(Eqe::output));
	default:
		if (unknown_events_.allows())
			dev_warn(log_, "unhandled event %#x: %08x %08x\n", raw(event.get(Eqe::type)),
				 event.dwords[0].value(), event.dwords[1].value());
	}
}

void EventRouter::stand_in_for_card(EventQueue &asynchronous)
{
	for (const Subject subject : {Subject::cq, Subject::qp}) {
		EventListener *listener = nullptr;
		unsigned long number = 0;
		do {
			asynchronous.as_handler([&] {
				listener = listeners_[raw(subject)].find_from(number);
				if (listener)
					listener->on_card_dead();
			});
			++number;
			cond_resched();
		} while (listener);
	}
}

void EventRouter::deliver(Subject subject, u32 number, const Eqe &event)
{
	EventListener **shortcut = shortcut_to(subject, number);
	if (EventListener *listener = shortcut ? __atomic_load_n(shortcut, __ATOMIC_ACQUIRE)
					       : listeners_[raw(subject)].find(number))
		return listener->on_event(event);
	report_stray(subject, number, event);
}

// It is routine to find no listener for an object that is being built or destroyed, or for a port, the
// hardware or a request while the card starts or stops.
void EventRouter::report_stray(Subject subject, u32 number, const Eqe &event)
{
	const bool is_routine =
		subject == Subject::hardware || subject == Subject::request ||
		(subject == Subject::port ? number == 1 || number == 2
					  : __atomic_load_n(&unsettled_, __ATOMIC_SEQ_CST) > 0);
	if (!is_routine && stray_events_.allows())
		dev_warn(log_, "event %#x is for %#x, which does not exist\n", raw(event.get(Eqe::type)),
			 number);
}

} // namespace ridge::inline core
