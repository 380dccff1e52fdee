// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/event_queues.hpp"

namespace ridge::model {

EventQueues::Queue::Queue(ObjectTable &table, EqNumber number, EqSetup given)
	: entry(table, raw(number)), setup(std::move(given))
{
	setup.ring.prepare(0, false);
	entry.store(bytes_of(setup.context));
}

// Real firmware fails SW2HW_EQ unless the whole table is mapped.
EventQueues::EventQueues(const Platform &platform, const HcaLayout &layout)
	: monitor_(platform.monitor), max_eqs_(layout.max_eqs),
	  queues_(platform, layout.eqs, layout.eqs.contexts.entries)
{
}

EqNumber EventQueues::number_in(const Command &command) const
{
	if (command.modifier() >= max_eqs_)
		refuse(Status::bad_index, "there is no EQ %#x", command.modifier());
	return EqNumber{command.modifier()};
}

void EventQueues::create(const Command &command, EqSetup setup)
{
	queues_.create(number_in(command), std::move(setup));
}

void EventQueues::take_back(Command &command)
{
	const EqNumber number = number_in(command);
	queues_.take_back(command, number);
	// On Arbel, iPXE maps every event and unmaps only one.
	if (std::erase_if(routes_, [&](const auto &route) { return route.second == number; }))
		monitor_.lapse(Rule::bring_up_order, "HW2SW_EQ while events are mapped to EQ %#x",
			       raw(number));
}

void EventQueues::map(const Command &command)
{
	const EqNumber number = command.modifier(hw::MapEqModifier::eq);
	require(number);
	for (u64 mask = command.input(); mask != 0; mask &= mask - 1) {
		const auto type = static_cast<hw::EventType>(std::countr_zero(mask));
		if (command.modifier(hw::MapEqModifier::unmap))
			routes_.erase(type);
		else
			routes_[type] = number;
	}
}

u64 EventQueues::ring_pages()
{
	u64 pages = 0;
	for (const auto &[number, queue] : queues_)
		pages += (queue.setup.ring.bytes() + hw::icm_page_size - 1) / hw::icm_page_size;
	return pages;
}

bool EventQueues::post(const hw::Eqe &event)
{
	const auto route = routes_.find(event.get(hw::Eqe::type));
	if (route != routes_.end())
		post(route->second, event);
	return route != routes_.end();
}

void EventQueues::post(EqNumber number, const hw::Eqe &event)
{
	Queue *queue = queues_.find(number);
	if (!queue)
		return monitor_.log("an event is lost, because EQ %#x is gone", raw(number));
	if (put(number, *queue, event))
		interrupt_if_due(*queue);
}

bool EventQueues::put(EqNumber number, Queue &queue, const hw::Eqe &event)
{
	if (queue.overflowed)
		return false;
	if (index_distance(queue.consumer, queue.producer) >= queue.setup.ring.size() - 1) {
		monitor_.broken(Rule::eq_consumer_index, "EQ %#x overflows", raw(number));
		return false;
	}

	monitor_.trace("eqe").number("eq", number).bytes("data", bytes_of(event));
	const EntryRing::Put outcome = queue.setup.ring.put(queue.producer, std::bit_cast<RingEntry>(event));
	if (outcome == EntryRing::Put::not_handed_back)
		monitor_.broken(Rule::entry_hand_back,
				"EQ %#x: the index passed an entry that was not handed back", raw(number));
	else if (outcome == EntryRing::Put::fault)
		monitor_.log("an event is lost, because EQ %#x cannot be written", raw(number));
	else
		++queue.producer;
	return outcome == EntryRing::Put::done;
}

std::optional<EqNumber> EventQueues::find_for_fault(std::optional<EqNumber> number, hw::EventType type)
{
	for (const hw::EventType routed : {type, hw::EventType::qp_fatal, hw::EventType::command})
		if (!number && routes_.contains(routed))
			number = routes_.at(routed);
	return number && queues_.find(*number) ? number : std::nullopt;
}

bool EventQueues::inject(std::optional<EqNumber> number, const hw::Eqe &event, bool quiet)
{
	number = find_for_fault(number, event.get(hw::Eqe::type));
	if (!number)
		return false;

	Queue &queue = queues_.require(*number);
	if (index_distance(queue.consumer, queue.producer) >= queue.setup.ring.size() / 2 ||
	    !put(*number, queue, event))
		return false;
	if (!quiet)
		interrupt_if_due(queue);
	return true;
}

void EventQueues::overflow(std::optional<EqNumber> number)
{
	number = find_for_fault(number, hw::EventType::eq_overflow);
	if (!number)
		return;
	post(*number, hw::Eqe{}.set(hw::Eqe::type, hw::EventType::eq_overflow));
	queues_.require(*number).overflowed = true;
}

void EventQueues::interrupt_if_due(Queue &queue)
{
	if (!queue.setup.armed || index_distance(queue.consumer, queue.producer) == 0)
		return;
	queue.setup.armed = false;
	queue.setup.interrupt();
}

// An interrupt handler may still run just after its EQ has gone.
EventQueues::Queue *EventQueues::find_for_doorbell(EqNumber number)
{
	Queue *queue = queues_.find(number);
	if (!queue)
		monitor_.log("doorbell for EQ %#x, which does not exist", raw(number));
	return queue;
}

void EventQueues::set_consumer_index(EqNumber number, u32 index, IndexForm form)
{
	Queue *queue = find_for_doorbell(number);
	if (!queue)
		return;

	const u32 size = queue->setup.ring.size();
	const u32 distance = index_distance(index, queue->producer);
	const u32 unread = form == IndexForm::wrapped ? distance % size : distance;
	if (unread >= size)
		return monitor_.broken(Rule::eq_consumer_index,
				       "EQ %#x: consumer index %#x with the producer at %#x", raw(number),
				       index, queue->producer);
	queue->consumer = queue->producer - unread;
}

void EventQueues::arm(EqNumber number)
{
	if (Queue *queue = find_for_doorbell(number)) {
		queue->setup.armed = true;
		interrupt_if_due(*queue);
	}
}

} // namespace ridge::model
