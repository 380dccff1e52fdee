// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/transport/station.hpp"

namespace ridge::model {

TrafficCounters::TrafficCounters(Monitor &monitor)
	: packets_sent(monitor.counter("packets_sent")),
	  packets_received(monitor.counter("packets_received")), bytes_sent(monitor.counter("bytes_sent")),
	  bytes_received(monitor.counter("bytes_received")), sends(monitor.counter("sends")),
	  rdma_writes(monitor.counter("rdma_writes")), rdma_reads(monitor.counter("rdma_reads")),
	  atomics(monitor.counter("atomics")), segmented_sends(monitor.counter("segmented_sends")),
	  retransmissions(monitor.counter("retransmissions")), rnr_naks(monitor.counter("rnr_naks")),
	  datagrams_dropped(monitor.counter("datagrams_dropped")),
	  error_completions(monitor.counter("error_completions"))
{
}

void Station::transmit(Port &port, Packet &&packet, bool force_loopback)
{
	packet.seal();
	++counters.packets_sent;
	counters.bytes_sent += packet.payload.size();

	if (force_loopback || port.has_lid(packet.dlid())) {
		fabric.loop_back(port, std::move(packet));
		return;
	}
	if (ib::is_multicast(packet.dlid()))
		fabric.loop_back(port, Packet{packet});
	fabric.transmit(port, std::move(packet));
}

} // namespace ridge::model
