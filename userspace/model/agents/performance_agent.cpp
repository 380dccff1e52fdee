// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/agents/performance_agent.hpp"

#include "model/agents/subnet_agent.hpp"
#include "ridge/hw/ib/performance.hpp"

namespace ridge::model {
namespace {

using ib::ClassPortInfo;
using ib::ExtendedPortCounters;
using ib::Mad;
using ib::MadStatus;
using ib::PortCounters;

// 4.096 us << 18 is a second.
constexpr u8 response_time = 18;

// Each pairs a counter with its select bit and its field.
template <class Visit>
void for_each_counter(const PortCounters & /*kind*/, PortStatistics &counts, Visit visit)
{
	using C = PortCounters;
	visit(counts.link_downed, C::select_link_downed, C::link_downed);
	visit(counts.receive_errors, C::select_receive_errors, C::receive_errors);
	visit(counts.relay_errors, C::select_relay_errors, C::relay_errors);
	visit(counts.transmit_discards, C::select_transmit_discards, C::transmit_discards);
	visit(counts.vl15_dropped, C::select_vl15_dropped, C::vl15_dropped);
}

template <class Visit>
void for_each_counter(const ExtendedPortCounters & /*kind*/, PortStatistics &counts, Visit visit)
{
	using C = ExtendedPortCounters;
	visit(counts.transmitted.unicast, C::select_transmit_unicast, C::transmit_unicast);
	visit(counts.received.unicast, C::select_receive_unicast, C::receive_unicast);
	visit(counts.transmitted.multicast, C::select_transmit_multicast, C::transmit_multicast);
	visit(counts.received.multicast, C::select_receive_multicast, C::receive_multicast);
}

template <class Counters> MadStatus access_counters(Node &node, Mad &mad)
{
	const Counters request = mad.get(Mad::data<Counters>);
	Port *port = node.port(request.get(Counters::port));
	if (!port)
		return MadStatus::invalid_value;

	Counters reply{};
	reply.dword_of(Counters::port) = request.dword_of(Counters::port);
	const auto serve = [&](u64 &count, auto select, auto field) {
		if (is_set(mad) && request.get(select))
			count = 0;
		// Counters stop at their largest value.
		reply.set(field, field.fits(count) ? count : ~typename decltype(field)::Value{});
	};

	PortStatistics &counts = port->statistics;
	serve(counts.transmitted.dwords, Counters::select_transmit_data, Counters::transmit_data);
	serve(counts.received.dwords, Counters::select_receive_data, Counters::receive_data);
	serve(counts.transmitted.packets, Counters::select_transmit_packets, Counters::transmit_packets);
	serve(counts.received.packets, Counters::select_receive_packets, Counters::receive_packets);
	for_each_counter(reply, counts, serve);
	mad.set(Mad::data<Counters>, reply);
	return MadStatus::ok;
}

} // namespace

MadStatus run_performance_agent(Node &node, Mad &mad)
{
	const bool extended = node.identity().extended_counters;
	switch (mad.get(Mad::attribute)) {
	case ib::Attribute::class_port_info:
		mad.set(Mad::data<ClassPortInfo>,
			ClassPortInfo{}
				.set(ClassPortInfo::base_version, Mad::current_version)
				.set(ClassPortInfo::class_version, Mad::current_version)
				.set(ClassPortInfo::extended_counters, extended)
				.set(ClassPortInfo::response_time, response_time));
		return MadStatus::ok;
	case ib::Attribute::port_counters:
		return access_counters<PortCounters>(node, mad);
	case ib::Attribute::port_counters_extended:
		return extended ? access_counters<ExtendedPortCounters>(node, mad)
				: MadStatus::unsupported_attribute;
	default:
		return MadStatus::unsupported_attribute;
	}
}

} // namespace ridge::model
