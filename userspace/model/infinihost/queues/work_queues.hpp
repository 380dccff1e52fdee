// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// InfiniHost's send and receive queues, and the doorbells that drive them.
#pragma once

#include "model/transport/adapter.hpp"
#include "ridge/hw/infinihost/doorbell.hpp"

namespace ridge::model::infinihost {

enum class QueueFormat { tavor, arbel };

// A WQE's address is its offset in the buffer.
struct QpBuffers {
	std::unique_ptr<QueueMemory> buffer;
	UarIndex uar{};

	// Arbel only. What concerns receives is unused with an SRQ.
	RingShape send{};
	RingShape receive{};
	u32 send_base = 0;
	u32 receive_base = 0;
	std::unique_ptr<QueueMemory> send_record{};
	std::unique_ptr<QueueMemory> receive_record{};
};

struct SrqBuffers {
	std::unique_ptr<QueueMemory> buffer;
	UarIndex uar{};
	RingShape ring{};		       // Tavor needs only the stride.
	std::unique_ptr<QueueMemory> record{}; // Arbel only.
};

// QPs and SRQs are made here, and then modified and destroyed through the adapter.
class WorkQueues {
public:
	// The host serves Tavor's address vectors.
	WorkQueues(Monitor &monitor, Adapter &adapter, Host &host, QueueFormat format);

	// For RST2INIT and SW2HW_SRQ. False, with nothing created, if a ring's shape is impossible.
	bool create_qp(QpNumber qp, const QpAttributes &attributes, QpBuffers buffers);
	bool create_srq(SrqNumber srq, PdNumber pd, SrqBuffers buffers);

	// Each takes a whole doorbell, with its halves joined.
	void ring(UarIndex uar, const hw::infinihost::SendDoorbell &doorbell);
	void ring(UarIndex uar, const hw::infinihost::TavorReceiveDoorbell &doorbell);

private:
	Monitor &monitor_;
	Adapter &adapter_;
	Host &host_;
	QueueFormat format_;
};

} // namespace ridge::model::infinihost
