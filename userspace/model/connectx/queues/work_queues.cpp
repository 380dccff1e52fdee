// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/queues/work_queues.hpp"

#include "model/connectx/ethernet/frame_ring.hpp"
#include "model/connectx/queues/blueflame.hpp"
#include "model/connectx/queues/receive_ring.hpp"
#include "model/connectx/queues/send_ring.hpp"
#include "ridge/hw/connectx/doorbell.hpp"

namespace ridge::model::connectx {

using hw::connectx::SendDoorbell;

WorkQueues::WorkQueues(Monitor &monitor, Adapter &adapter, u32 blueflame_register_size)
	: monitor_(monitor), adapter_(adapter),
	  blueflame_(std::make_unique<BlueFlame>(monitor, blueflame_register_size))
{
	for (const char *name : {"doorbell_sends", "blueflame_sends", "blueflame_discards", "early_starts"})
		monitor.counter(name);
}

WorkQueues::~WorkQueues() = default;

bool WorkQueues::create_qp(QpNumber qp, const QpAttributes &attributes, QpBuffers buffers,
			   const QpMaker &make)
{
	const bool receives = has_receive_queue(attributes) && buffers.record;
	if (!is_possible(buffers.send) || (receives && !is_possible(buffers.receive)))
		return false;

	const std::shared_ptr<QueueMemory> buffer = std::move(buffers.buffer);
	const bool receives_first = receives && buffers.receive.log_stride > buffers.send.log_stride;
	std::unique_ptr<ReceiveRing> receive_ring;
	if (receives)
		receive_ring = std::make_unique<ReceiveRing>(
			monitor_, qp,
			RingMemory{buffer, receives_first ? 0 : buffers.send.size(), buffers.receive},
			std::move(buffers.record));
	// Linux fills an Ethernet receive ring before it starts the QP.
	const bool is_raw = attributes.service == Service::ethernet;
	if (receives && !is_raw)
		receive_ring->check_is_empty();

	const RingMemory sends{buffer, receives_first ? buffers.receive.size() : 0, buffers.send};
	std::unique_ptr<SendQueue> send_ring;
	if (is_raw)
		send_ring = std::make_unique<FrameRing>(monitor_, adapter_, qp, sends, buffers.uar,
							!buffers.no_prefetch);
	else
		send_ring = std::make_unique<SendRing>(
			adapter_, SendContext{monitor_, qp, attributes.service, attributes.may_fast_register},
			sends, buffers.uar, !buffers.no_prefetch);

	if (has_live_qp(buffers.uar))
		blueflame_->forget_turns(buffers.uar);
	else
		blueflame_->forget_page(buffers.uar);
	qps_seen_[buffers.uar].insert(qp);
	adapter_.create_qp(qp, attributes, std::move(send_ring), std::move(receive_ring), make);
	return true;
}

bool WorkQueues::has_live_qp(UarIndex uar)
{
	std::set<QpNumber> &qps = qps_seen_[uar];
	for (; !qps.empty(); qps.erase(qps.begin())) {
		const auto *ring = dynamic_cast<DoorbellQueue *>(adapter_.send_queue(*qps.begin()));
		if (ring && ring->uar() == uar)
			return true;
	}
	return false;
}

bool WorkQueues::create_srq(SrqNumber srq, PdNumber pd, SrqBuffers buffers)
{
	if (!is_possible(buffers.ring))
		return false;
	auto ring = std::make_unique<ReceiveRing>(monitor_, srq,
						  RingMemory{std::move(buffers.buffer), 0, buffers.ring},
						  std::move(buffers.record));
	ring->check_is_empty();
	adapter_.create_srq(srq, pd, std::move(ring));
	return true;
}

void WorkQueues::write_send_doorbell(UarIndex uar, u32 offset, std::span<const u8> data)
{
	if (offset != SendDoorbell::uar_offset || data.size() != sizeof(SendDoorbell)) {
		monitor_.broken(Rule::doorbell_halves,
				"UAR %u: the send doorbell takes one dword, not %zu bytes at %#x", raw(uar),
				data.size(), offset);
		return;
	}
	const QpNumber qp = WqeReader{data}.peek<SendDoorbell>().get(SendDoorbell::qp);
	if (auto *ring = doorbell_target<DoorbellQueue>(monitor_, qp, adapter_.send_queue(qp), uar))
		ring->ring_doorbell();
}

void WorkQueues::write_blueflame(UarIndex uar, u32 offset, std::span<const u8> data)
{
	const auto copy = blueflame_->write(uar, offset, data);
	if (!copy)
		return;
	const QpNumber qp = copy->control().get(ControlSegment::blueflame_qp);
	if (auto *ring = doorbell_target<DoorbellQueue>(monitor_, qp, adapter_.send_queue(qp), uar))
		ring->receive_blueflame(*copy);
}

} // namespace ridge::model::connectx
