// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/queues/receive_ring.hpp"

#include "ridge/hw/connectx/doorbell.hpp"
#include "ridge/hw/connectx/wqe.hpp"

namespace ridge::model::connectx {

using hw::connectx::ReceiveRecord;
using hw::connectx::SrqLinkSegment;

// The last WQE posted to an SRQ must have a free one to link to.
ReceiveRing::ReceiveRing(Monitor &monitor, QueueName name, Order order, RingMemory memory,
			 std::unique_ptr<QueueMemory> record)
	: monitor_(monitor), name_(name), order_(order), memory_(std::move(memory)),
	  record_(std::move(record)),
	  count_(monitor, name, memory_.shape.entries() - (order == Order::linked))
{
	const auto first = record_->load<ReceiveRecord>(0);
	if (first && first->get(ReceiveRecord::counter) != 0)
		monitor_.broken(Rule::qp_cleanup, "%s %#x starts with %u in its doorbell record", name_.kind,
				name_.number, first->get(ReceiveRecord::counter));
}

u32 ReceiveRing::available()
{
	if (const auto record = record_->load<ReceiveRecord>(0))
		count_.update(record->get(ReceiveRecord::counter));
	return count_.waiting();
}

std::optional<ReceiveRequest> ReceiveRing::take()
{
	if (count_.waiting() == 0 && available() == 0)
		return std::nullopt;

	const u16 counter = count_.taken();
	count_.take();
	if (order_ == Order::linked)
		return take_linked();
	ReceiveRequest request = fetch_receive(monitor_, name_, *memory_.buffer, memory_.offset_of(counter),
					       memory_.shape.stride(), 0);
	request.wqe = counter;
	return request;
}

// The link is read now, because software reuses it as soon as the WQE completes.
ReceiveRequest ReceiveRing::take_linked()
{
	const u64 offset = memory_.offset_of(next_linked_);
	ReceiveRequest request = fetch_receive(monitor_, name_, *memory_.buffer, offset,
					       memory_.shape.stride(), sizeof(SrqLinkSegment));
	request.wqe = next_linked_;

	const u32 link = memory_.buffer->load<SrqLinkSegment>(offset)
				 .value_or(SrqLinkSegment{})
				 .get(SrqLinkSegment::next_index);
	if (request.fault == Syndrome::none && (link >= memory_.shape.entries() || link == next_linked_))
		monitor_.broken(Rule::receive_list, "SRQ %#x: WQE %u links to %u, which cannot be free",
				name_.number, next_linked_, link);
	next_linked_ = link & (memory_.shape.entries() - 1);
	return request;
}

} // namespace ridge::model::connectx
