// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What all the QPs of one adapter share.
#pragma once

#include "model/agents/node.hpp"
#include "model/core/monitor.hpp"
#include "model/fabric/fabric.hpp"
#include "model/transport/roce_link.hpp"
#include "model/transport/statistics.hpp"
#include "model/transport/work_queue.hpp"

namespace ridge::model {

struct SharedQueue {
	PdNumber pd;
	std::unique_ptr<ReceiveQueue> receives;
	std::optional<XrcTarget> xrc{};
	u32 limit = 0;
};

struct TrafficCounters {
	Monitor &monitor;

	u64 &packets_sent = monitor.counter("packets_sent");
	u64 &packets_received = monitor.counter("packets_received");
	u64 &bytes_sent = monitor.counter("bytes_sent");
	u64 &bytes_received = monitor.counter("bytes_received");
	u64 &sends = monitor.counter("sends");
	u64 &rdma_writes = monitor.counter("rdma_writes");
	u64 &rdma_reads = monitor.counter("rdma_reads");
	u64 &atomics = monitor.counter("atomics");
	u64 &masked_atomics = monitor.counter("masked_atomics");
	u64 &segmented_sends = monitor.counter("segmented_sends");
	u64 &xrc_messages = monitor.counter("xrc_messages");
	u64 &window_binds = monitor.counter("window_binds");
	u64 &fast_registrations = monitor.counter("fast_registrations");
	u64 &local_invalidations = monitor.counter("local_invalidations");
	u64 &remote_invalidations = monitor.counter("remote_invalidations");
	u64 &checksums_inserted = monitor.counter("checksums_inserted");
	u64 &checksums_verified = monitor.counter("checksums_verified");
	u64 &retransmissions = monitor.counter("retransmissions");
	u64 &rnr_naks = monitor.counter("rnr_naks");
	u64 &datagrams_dropped = monitor.counter("datagrams_dropped");
	u64 &error_completions = monitor.counter("error_completions");
	u64 &path_migrations = monitor.counter("path_migrations");
	u64 &traps = monitor.counter("traps");
	u64 &trap_represses = monitor.counter("trap_represses");
};

struct Station {
	Monitor &monitor;
	Host &host;
	Fabric &fabric;
	Node &node;
	TrafficCounters counters{monitor};
	std::map<SrqNumber, SharedQueue> srqs{};
	std::map<u8, TransportErrors> errors{}; // by port
	std::map<u8, CounterSet> counter_sets{};
	std::map<u8, Time> next_key_trap{}; // by port
	Duration send_delay{};
	bool offloads_checksums = true;
	RoceLink *roce = nullptr;

	bool is_ethernet(const Port &port) const { return roce && roce->serves(port.number()); }
	bool merges_ports() const { return roce && roce->merges_ports(); }
	SharedQueue *find(std::optional<SrqNumber> srq);

	// Sends a sealed packet to the wire, to the port itself, or for multicast to both.
	void transmit(Port &port, Packet &&packet, bool force_loopback = false);

	// Counts a packet that the port drops for its P_Key or its Q_Key, and tells the subnet manager.
	void report_bad_key(Port &arrival, const Packet &packet, ib::TrapNumber trap);
	void report_local_change(Port &port, bool of_description);
	void send_trap(Port &port, ib::Notice notice);
};

} // namespace ridge::model
