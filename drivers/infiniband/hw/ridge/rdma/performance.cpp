// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// An Ethernet port's performance agent, which perfquery and the port's `counters` in sysfs ask.
#include "ridge/hw/ib/performance.hpp"

#include "rdma/ethernet_port.hpp"

namespace ridge::rdma {

namespace {

using hw::ib::Attribute;
using hw::ib::Mad;

// Each is 1 for a counter that the request restarts.
template <class Counters> Traffic restarts_in(const Mad &request)
{
	const Counters asked = request.get(Mad::method) == hw::ib::Method::set
				       ? request.get(Mad::data<Counters>)
				       : Counters{};
	return {asked.get(Counters::select_receive_packets), asked.get(Counters::select_receive_data),
		asked.get(Counters::select_transmit_packets), asked.get(Counters::select_transmit_data)};
}

// A counter stops at `most`.
template <class Counters> Counters encode(PortNumber port, const Traffic &traffic, u64 most)
{
	return Counters{}
		.set(Counters::port, port)
		.set(Counters::receive_packets, min(traffic.received_packets, most))
		.set(Counters::receive_data, min(traffic.received_bytes / sizeof(u32), most))
		.set(Counters::transmit_packets, min(traffic.sent_packets, most))
		.set(Counters::transmit_data, min(traffic.sent_bytes / sizeof(u32), most));
}

} // namespace

Result<Traffic> EthernetPort::count(const Traffic &restarts)
{
	const auto held = counts_lock_.hold();
	Traffic traffic = TRY(adapter_.traffic()->read(number_));
	for (const auto counter : {&Traffic::received_packets, &Traffic::received_bytes,
				   &Traffic::sent_packets, &Traffic::sent_bytes}) {
		if (restarts.*counter)
			counted_from_.*counter = traffic.*counter;
		traffic.*counter -= min(counted_from_.*counter, traffic.*counter);
	}
	return traffic;
}

Status EthernetPort::answer_performance(const Mad &request, Mad &answer)
{
	using hw::ib::ClassPortInfo;
	using Short = hw::ib::PortCounters;
	using Long = hw::ib::ExtendedPortCounters;
	TRY(require(adapter_.traffic() != nullptr, EOPNOTSUPP));

	answer = {};
	__builtin_memcpy(static_cast<void *>(&answer), &request, IB_MGMT_MAD_HDR);
	answer.set(Mad::method, hw::ib::Method::get_response);
	switch (request.get(Mad::attribute)) {
	case Attribute::class_port_info:
		answer.set(Mad::data<ClassPortInfo>,
			   ClassPortInfo{}
				   .set(ClassPortInfo::base_version, Mad::current_version)
				   .set(ClassPortInfo::class_version, Mad::current_version)
				   .set(ClassPortInfo::extended_counters, true));
		break;
	case Attribute::port_counters:
		answer.set(Mad::data<Short>,
			   encode<Short>(number_, TRY(count(restarts_in<Short>(request))), ~0U));
		break;
	case Attribute::port_counters_extended:
		answer.set(Mad::data<Long>,
			   encode<Long>(number_, TRY(count(restarts_in<Long>(request))), ~0ULL));
		break;
	default:
		answer.set(Mad::status, hw::ib::MadStatus::unsupported_attribute);
	}
	return {};
}

} // namespace ridge::rdma
