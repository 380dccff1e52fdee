// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX's send and receive queues, and the doorbells that drive them.
#pragma once

#include <set>

#include "model/transport/adapter.hpp"

namespace ridge::model::connectx {

using model::RingShape;

struct QpBuffers {
	std::unique_ptr<QueueMemory> buffer; // Holds both rings; the one with the larger stride is first.
	std::unique_ptr<QueueMemory> record; // The receive doorbell record. Null without a receive queue.
	RingShape send;
	RingShape receive; // Likewise.
	bool no_prefetch = false;
	UarIndex uar{};
};

struct SrqBuffers {
	std::unique_ptr<QueueMemory> buffer;
	std::unique_ptr<QueueMemory> record;
	RingShape ring;
};

inline bool has_receive_queue(const QpAttributes &attributes)
{
	return !attributes.srq && attributes.service != Service::xrc;
}

class BlueFlame;

// QPs and SRQs are made here, and then modified and destroyed through the adapter.
class WorkQueues {
public:
	WorkQueues(Monitor &monitor, Adapter &adapter, u32 blueflame_register_size = 512);
	~WorkQueues();

	// For RST2INIT and SW2HW_SRQ. False, with nothing created, if a ring's shape is impossible.
	bool create_qp(QpNumber qp, const QpAttributes &attributes, QpBuffers buffers,
		       const QpMaker &make = {});
	bool create_srq(SrqNumber srq, PdNumber pd, SrqBuffers buffers);

	// A write of any width that touches the send doorbell, at `offset` in a UAR page.
	void write_send_doorbell(UarIndex uar, u32 offset, std::span<const u8> data);
	// A write at `offset` in the BlueFlame page that belongs to a UAR.
	void write_blueflame(UarIndex uar, u32 offset, std::span<const u8> data);

private:
	bool has_live_qp(UarIndex uar);

	Monitor &monitor_;
	Adapter &adapter_;
	std::unique_ptr<BlueFlame> blueflame_;
	std::map<UarIndex, std::set<QpNumber>> qps_seen_; // some of them may have gone since
};

} // namespace ridge::model::connectx
