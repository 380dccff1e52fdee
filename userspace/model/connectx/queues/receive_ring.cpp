// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/queues/receive_ring.hpp"

#include "ridge/hw/connectx/doorbell.hpp"
#include "ridge/hw/connectx/wqe.hpp"

namespace ridge::model::connectx {

using hw::connectx::ReceiveRecord;
using hw::connectx::SrqLinkSegment;

ReceiveRing::ReceiveRing(Monitor &monitor, QueueName name, RingMemory memory,
			 std::unique_ptr<QueueMemory> record)
	: RecordedQueue(monitor, name, memory.shape), memory_(std::move(memory)),
	  record_(monitor, {name.shared ? "srq" : "qp_receive", name.number, sizeof(ReceiveRecord)},
		  std::move(record))
{
}

void ReceiveRing::check_is_empty()
{
	check_record_is_zero(monitor(), name(), load_counter().value_or(0));
}

std::optional<u16> ReceiveRing::load_counter()
{
	const auto record = record_.load<ReceiveRecord>(0);
	return record ? std::optional<u16>{record->get(ReceiveRecord::counter)} : std::nullopt;
}

ReceiveRequest ReceiveRing::fetch(u16 counter)
{
	const u16 index = name().shared ? next_linked_ : counter;
	ReceiveRequest request =
		fetch_receive(monitor(), name(), *memory_.buffer, memory_.offset_of(index),
			      memory_.shape.stride(), name().shared ? sizeof(SrqLinkSegment) : 0);
	request.wqe = index;
	if (name().shared)
		follow_link();
	return request;
}

// The link is read before the WQE completes, because software then reuses it.
void ReceiveRing::follow_link()
{
	const auto link = memory_.buffer->load<SrqLinkSegment>(memory_.offset_of(next_linked_));
	if (!link)
		return;
	const u32 next = link->get(SrqLinkSegment::next_index);
	if (next >= memory_.shape.entries() || next == next_linked_)
		monitor().broken(Rule::receive_list, "SRQ %#x: WQE %u links to %u, which cannot be free",
				 name().number, next_linked_, next);
	next_linked_ = next % memory_.shape.entries();
}

} // namespace ridge::model::connectx
