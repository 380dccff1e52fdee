// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/infinihost/queues/receive_queues.hpp"

namespace ridge::model::infinihost {

using hw::infinihost::RecordType;

void TavorReceives::ring(const TavorReceiveDoorbell &doorbell)
{
	const u32 stated = doorbell.get(TavorReceiveDoorbell::count);
	const u32 count = stated ? stated : TavorReceiveDoorbell::max_count;
	Link link{
		.address = doorbell.get(TavorReceiveDoorbell::address) << hw::infinihost::log_wqe_alignment,
		.size = doorbell.get(TavorReceiveDoorbell::size) * hw::wqe_unit,
		.has_doorbell = true,
	};

	for (u32 i = 0; i < count; ++i) {
		if (i > 0)
			link = link_after(*buffer_, link.address);
		if (name_.shared)
			link.size = shared_size_;
		if (link.size == 0 || !link.has_doorbell || chain_.full()) {
			monitor_.broken(Rule::doorbell_count,
					"%s %#x: a doorbell for %u receives finds only %u linked", name_.kind,
					name_.number, count, i);
			return;
		}
		chain_.append(link);
	}
}

std::optional<ReceiveRequest> TavorReceives::take()
{
	const auto link = chain_.take();
	if (!link)
		return std::nullopt;
	// An SRQ's requests complete in any order, each with a CQE of its own.
	if (name_.shared)
		chain_.retire();

	ReceiveRequest request =
		fetch_receive(monitor_, name_, *buffer_, link->address, link->size, sizeof(NextSegment));
	request.wqe = link->address;
	return request;
}

ArbelReceives::ArbelReceives(Monitor &monitor, QueueName name, RingMemory ring,
			     std::unique_ptr<QueueMemory> record)
	: RecordedQueue(monitor, name, ring.shape), ring_(std::move(ring)),
	  record_(monitor, name, name.shared ? RecordType::shared_receive : RecordType::receive,
		  std::move(record)),
	  next_(ring_.start)
{
}

ReceiveRequest ArbelReceives::fetch(u16 counter)
{
	ReceiveRequest request = fetch_receive(monitor(), name(), *ring_.buffer, next_, ring_.shape.stride(),
					       sizeof(NextSegment));
	request.wqe = next_;
	if (request.fault == Syndrome::none)
		follow_link(counter);
	return request;
}

// An SRQ's link is read before the WQE completes, because software then reuses it.
void ArbelReceives::follow_link(u16 counter)
{
	const Link link = link_after(*ring_.buffer, next_);
	if (!name().shared) {
		if (link.address != ring_.offset_of(counter + 1) || link.size == 0)
			monitor().broken(Rule::wqe_links,
					 "QP %#x: receive WQE %#x is not linked to the next in the ring",
					 name().number, next_);
		next_ = ring_.offset_of(counter + 1);
		return;
	}

	if (link.address == next_ || link.address - ring_.start >= ring_.shape.size())
		monitor().broken(Rule::receive_list, "SRQ %#x: WQE %#x links to %#x, which cannot be free",
				 name().number, next_, link.address);
	next_ = link.address;
}

} // namespace ridge::model::infinihost
