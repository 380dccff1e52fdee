// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What all the QPs of one adapter share.
#pragma once

#include "model/agents/node.hpp"
#include "model/core/monitor.hpp"
#include "model/fabric/fabric.hpp"
#include "model/transport/work_queue.hpp"

namespace ridge::model {

struct SharedQueue {
	PdNumber pd;
	std::unique_ptr<ReceiveQueue> receives;
	u32 limit = 0;
};

struct TrafficCounters {
	explicit TrafficCounters(Monitor &monitor);

	u64 &packets_sent, &packets_received, &bytes_sent, &bytes_received;
	u64 &sends, &rdma_writes, &rdma_reads, &atomics, &segmented_sends;
	u64 &retransmissions, &rnr_naks, &datagrams_dropped, &error_completions;
};

struct Station {
	Monitor &monitor;
	Host &host;
	Fabric &fabric;
	Node &node;
	TrafficCounters counters{monitor};
	std::map<SrqNumber, SharedQueue> srqs{};

	// Seals the packet, and sends it to the wire, to the port itself, or for multicast to both.
	void transmit(Port &port, Packet &&packet, bool force_loopback = false);
};

} // namespace ridge::model
