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
	: monitor_(platform.monitor), queues_(platform, layout.eqs, layout.eqs.contexts.entries)
{
}

EqNumber EventQueues::number_in(const Command &command) const
{
	if (command.modifier() >= queues_.table().contexts().entries)
		refuse(Status::bad_index, "EQ %#x is outside the table", command.modifier());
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
	if (std::erase_if(routes_, [&](const auto &route) { return route.second == number; }))
		monitor_.broken(Rule::bring_up_order, "HW2SW_EQ while events are mapped to EQ %#x",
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
	if (index_distance(queue->consumer, queue->producer) >= queue->setup.ring.size() - 1)
		return monitor_.broken(Rule::eq_consumer_index, "EQ %#x overflows", raw(number));

	monitor_.trace("eqe").number("eq", number).bytes("data", bytes_of(event));
	switch (queue->setup.ring.put(queue->producer, std::bit_cast<RingEntry>(event))) {
	case EntryRing::Put::not_handed_back:
		return monitor_.broken(Rule::entry_hand_back,
				       "EQ %#x: the index passed an entry that was not handed back",
				       raw(number));
	case EntryRing::Put::fault:
		return monitor_.log("an event is lost, because EQ %#x cannot be written", raw(number));
	case EntryRing::Put::done:
		++queue->producer;
		return interrupt_if_due(*queue);
	}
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
