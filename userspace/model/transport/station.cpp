// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/transport/station.hpp"

namespace ridge::model {

using ib::Notice;
using ib::PortInfo;

SharedQueue *Station::find(std::optional<SrqNumber> srq)
{
	const auto found = srq ? srqs.find(*srq) : srqs.end();
	return found == srqs.end() ? nullptr : &found->second;
}

void Station::transmit(Port &port, Packet &&packet, bool force_loopback)
{
	++counters.packets_sent;
	counters.bytes_sent += packet.payload.size();
	if (packet.envelope)
		return roce->send(port.number(), packet, force_loopback);

	fabric.capture(packet);

	if (force_loopback || port.has_lid(packet.dlid())) {
		fabric.loop_back(port, std::move(packet));
		return;
	}
	if (ib::is_multicast(packet.dlid()))
		fabric.loop_back(port, Packet{packet});
	fabric.transmit(port, std::move(packet));
}

void Station::report_bad_key(Port &arrival, const Packet &packet, ib::TrapNumber trap)
{
	constexpr Duration pause_between_traps = 1s;
	const bool of_pkey = trap == ib::TrapNumber::bad_pkey;
	if (of_pkey)
		arrival.count_violation(PortInfo::pkey_violations);
	else
		arrival.count_violation(PortInfo::qkey_violations);

	const Time now = monitor.scheduler().now();
	if (now < next_key_trap[arrival.number()])
		return;
	next_key_trap[arrival.number()] = now + pause_between_traps;
	send_trap(arrival, Notice{}.set(Notice::type, Notice::security)
				   .set(Notice::trap, trap)
				   .set(Notice::slid, packet.slid())
				   .set(Notice::dlid, packet.dlid())
				   .set(Notice::key, of_pkey ? packet.bth.get(ib::Bth::pkey)
							     : packet.deth.get(ib::Deth::qkey))
				   .set(Notice::service_level, packet.lrh.get(ib::Lrh::service_level))
				   .set(Notice::source_qp, packet.deth.get(ib::Deth::source_qp))
				   .set(Notice::destination_qp, packet.destination_qp()));
}

void Station::report_local_change(Port &port, bool of_description)
{
	send_trap(port, Notice{}.set(Notice::type, Notice::informational)
				.set(Notice::trap, ib::TrapNumber::local_change)
				.set(Notice::changed_lid, port.lid())
				.set(Notice::capability_mask, port.info.get(PortInfo::capability_mask))
				.set(Notice::other_changes, of_description)
				.set(Notice::description_changed, of_description));
}

// Firmware has no QP of its own. The trap arrives on QP0 from LID 0, and the driver must pass it on.
void Station::send_trap(Port &port, Notice notice)
{
	if (port.state() != ib::PortState::active || port.info.get(PortInfo::sm_lid) == 0 ||
	    !(port.info.get(PortInfo::capability_mask) & ib::port_capability::traps))
		return;
	notice.set(Notice::producer, node.type());
	fabric.loop_back(port, packet_of(port.trap(notice, ++counters.traps), 0, port.lid()));
}

} // namespace ridge::model
