// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/infinihost/queues/work_queues.hpp"

#include "model/infinihost/queues/receive_queues.hpp"
#include "model/infinihost/queues/send_queues.hpp"

namespace ridge::model::infinihost {

WorkQueues::WorkQueues(Monitor &monitor, Adapter &adapter, Host &host, QueueFormat format)
	: monitor_(monitor), adapter_(adapter), host_(host), format_(format)
{
	monitor.counter("doorbell_sends");
}

bool WorkQueues::create_qp(QpNumber qp, const QpAttributes &attributes, QpBuffers buffers)
{
	const SendParts parts{monitor_, qp, attributes.service, buffers.uar, std::move(buffers.buffer)};
	std::unique_ptr<SendQueue> sends;
	std::unique_ptr<ReceiveQueue> receives;

	if (format_ == QueueFormat::tavor) {
		sends = std::make_unique<TavorSends>(parts, host_, attributes.pd);
		if (!attributes.srq)
			receives = std::make_unique<TavorReceives>(monitor_, qp, parts.uar, parts.buffer);
	} else {
		if (!is_possible(buffers.send) || (!attributes.srq && !is_possible(buffers.receive)))
			return false;
		sends = std::make_unique<ArbelSends>(parts, buffers.send_base, buffers.send,
						     std::move(buffers.send_record));
		if (!attributes.srq)
			receives = std::make_unique<ArbelReceives>(
				monitor_, qp, RingMemory{parts.buffer, buffers.receive_base, buffers.receive},
				std::move(buffers.receive_record));
	}
	adapter_.create_qp(qp, attributes, std::move(sends), std::move(receives));
	return true;
}

bool WorkQueues::create_srq(SrqNumber srq, PdNumber pd, SrqBuffers buffers)
{
	if (!is_possible(buffers.ring))
		return false;

	std::unique_ptr<ReceiveQueue> receives;
	if (format_ == QueueFormat::tavor)
		receives = std::make_unique<TavorReceives>(monitor_, srq, buffers.uar,
							   std::move(buffers.buffer), buffers.ring.stride());
	else
		receives = std::make_unique<ArbelReceives>(
			monitor_, srq, RingMemory{std::move(buffers.buffer), 0, buffers.ring},
			std::move(buffers.record));
	adapter_.create_srq(srq, pd, std::move(receives));
	return true;
}

void WorkQueues::ring(UarIndex uar, const SendDoorbell &doorbell)
{
	const QpNumber qp = doorbell.get(SendDoorbell::qp);
	if (auto *sends = doorbell_target<LinkedSends>(monitor_, qp, adapter_.send_queue(qp), uar)) {
		sends->ring(doorbell);
		adapter_.wake(qp);
	}
}

// Only the size tells an SRQ's doorbell from a QP's.
void WorkQueues::ring(UarIndex uar, const TavorReceiveDoorbell &doorbell)
{
	const u32 number = doorbell.get(TavorReceiveDoorbell::queue);
	const auto ring_for = [&](auto owner) {
		if (auto *receives = doorbell_target<TavorReceives>(monitor_, owner,
								    adapter_.receive_queue(owner), uar))
			receives->ring(doorbell);
	};
	if (doorbell.get(TavorReceiveDoorbell::size) == 0)
		ring_for(SrqNumber{number});
	else
		ring_for(QpNumber{number});
}

} // namespace ridge::model::infinihost
