// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "firmware/events.hpp"

#include "runtime/barrier.hpp"

namespace ridge {

using hw::Eqe;

EventQueue::EventQueue(EventRouter &router, EqDoorbells &doorbells, const EqFormat &format,
		       PagedBuffer::View buffer, u32 depth)
	: router_(router), doorbells_(doorbells), format_(format), buffer_(buffer), depth_(depth)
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

bool EventQueue::on_interrupt()
{
	const auto held = lock_.hold();
	const bool found = handle_entries();
	doorbells_.publish_and_arm(consumed_);
	return found;
}

// The queue is either still armed or has an interrupt on its way, so there is no need to arm it.
void EventQueue::drain()
{
	// Listeners may raise softirqs, and count on those running soon, as they would after an interrupt.
	local_bh_disable();
	{
		const auto held = lock_.hold();
		if (handle_entries())
			doorbells_.publish(consumed_);
	}
	local_bh_enable();
}

bool EventQueue::handle_entries()
{
	const u32 first = consumed_;
	while (is_ready(entry(consumed_))) {
		barrier::load_then_load();
		const Eqe event = entry(consumed_);
		barrier::load_then_store();
		if (format_.hands_entries_back)
			entry(consumed_).set(Eqe::owner, true);
		++consumed_;

		if (event.get(Eqe::type) == hw::EventType::completion)
			doorbells_.acknowledge_completion(CqNumber{event.get(Eqe::object)});
		router_.route(event);

		// Or a long burst would look like an overflow to the card (rule 19).
		if ((consumed_ - first) % hw::spare_eqes == 0)
			doorbells_.publish(consumed_);
	}
	return consumed_ != first;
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

Result<EventRouter::Subscription> EventRouter::subscribe(const Registration &registration,
							 EventListener &listener)
{
	TRY(listeners_[raw(registration.subject)].insert(registration.number, listener)).forget();
	return Subscription{*this, registration};
}

void EventRouter::take_back(const Registration &registration)
{
	listeners_[raw(registration.subject)].take_back(registration.number);
	registration.sources.drain();
}

void EventRouter::route(const Eqe &event)
{
	using enum hw::EventType;
	switch (event.get(Eqe::type)) {
	case completion:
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
	case port_change:
		return deliver(Subject::port, event.get(Eqe::changed_port), event);
	case port_management:
		return deliver(Subject::port, event.get(Eqe::managed_port), event);
	case command:
		return commands_.complete(event.get(Eqe::token), event.get(Eqe::status),
					  event.get(Eqe::output));
	default:
		dev_warn_ratelimited(log_, "unhandled event %#x: %08x %08x\n", raw(event.get(Eqe::type)),
				     event.dwords[0].value(), event.dwords[1].value());
	}
}

// An event for an object that is being destroyed finds no listener.
void EventRouter::deliver(Subject subject, u32 number, const Eqe &event)
{
	if (EventListener *listener = listeners_[raw(subject)].find(number))
		listener->on_event(event);
}

} // namespace ridge
