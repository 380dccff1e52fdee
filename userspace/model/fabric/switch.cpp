// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/fabric/switch.hpp"

#include "model/agents/subnet_agent.hpp"

namespace ridge::model {
namespace {

using ib::Mad;
using ib::MadStatus;
using ib::PortState;
using ib::SwitchInfo;

constexpr u16 multicast_lids = 1024;
constexpr unsigned ports_per_group = 16;
constexpr u8 no_route = 0xff;
constexpr u8 max_hops = 63;

// The trap is repeated until the subnet manager notices, since the route to it may not be there yet.
constexpr Duration trap_interval = 500ms;
constexpr unsigned trap_attempts = 20;

NodeIdentity switch_identity(u8 ports)
{
	namespace capability = ib::port_capability;
	return {
		.guid = 0x0002c902'00ff0000,
		.device_id = 0xc738, // SwitchX
		.revision = 0xa2,
		.description = "Ridge model switch",
		.ports = ports,
		.speed = LinkSpeed::fdr,
		.fdr10 = true,
		.max_mtu = 4096,
		.pkeys = 8,
		.guids = 1,
		.capability_mask = capability::traps | capability::sl_mapping |
				   capability::system_image_guid | capability::extended_speeds,
		.extended_counters = true,
	};
}

} // namespace

Switch::Switch(Fabric &fabric, Scheduler &scheduler, u8 ports)
	: Node(ib::NodeType::switch_node, switch_identity(ports)), fabric_(fabric),
	  unicast_table_(ib::first_multicast_lid, no_route),
	  multicast_tables_(ports / ports_per_group + 1, std::vector<Be16>(multicast_lids, Be16{0})),
	  trap_timer_(scheduler, [this] { send_trap(); })
{
	info_.set(SwitchInfo::linear_capacity, unicast_table_.size())
		.set(SwitchInfo::multicast_capacity, multicast_lids);
	port(0)->info.set(ib::PortInfo::state, PortState::active)
		.set(ib::PortInfo::physical_state, ib::PhysicalState::link_up)
		.set(ib::PortInfo::speed_active, ib::link_speed::qdr)
		.set(ib::PortInfo::extended_speed_active, ib::extended_speed::fdr);
	for (Port *external : external_ports())
		external->switch_on(true);
}

void Switch::receive(Port &arrival, Packet &&packet)
{
	if (packet.dlid() == ib::permissive_lid || port(0)->has_lid(packet.dlid()))
		manage(packet, arrival);
	else if (ib::is_multicast(packet.dlid()))
		replicate(packet, arrival);
	else
		forward(std::move(packet), arrival);
}

void Switch::forward(Packet &&packet, Port &arrival)
{
	if (&arrival == port(0))
		fabric_.capture(packet);
	const bool routed = packet.dlid() <= info_.get(SwitchInfo::linear_top);
	Port *exit = routed ? port(unicast_table_[packet.dlid()]) : nullptr;
	if (exit && exit != &arrival)
		fabric_.transmit(*exit, std::move(packet));
	else
		++arrival.statistics.relay_errors;
}

void Switch::replicate(const Packet &packet, const Port &arrival)
{
	const u32 index = packet.dlid() - ib::first_multicast_lid;
	if (index >= multicast_lids)
		return;
	for (Port *exit : external_ports()) {
		const u16 members = multicast_tables_[exit->number() / ports_per_group][index].value();
		if (exit != &arrival && (members >> exit->number() % ports_per_group & 1))
			fabric_.transmit(*exit, Packet{packet});
	}
}

void Switch::manage(const Packet &packet, Port &arrival)
{
	const auto mad = mad_of(packet);
	if (!mad)
		return;

	if (mad->get(Mad::management_class) == ib::ManagementClass::subnet_directed) {
		if (mad->get(Mad::hop_count) > max_hops ||
		    mad->get(Mad::hop_pointer) > mad->get(Mad::hop_count))
			return;
		if (mad->get(Mad::returning))
			route_returning(*mad);
		else
			route_outbound(*mad, packet, arrival);
	} else if (mad->get(Mad::method) == ib::Method::trap_repress) {
		if (mad->get(Mad::transaction) == trap_transaction_)
			trap_timer_.stop();
	} else if (const auto reply = answer(*mad, arrival)) {
		Packet response = packet_of(*reply, lid(), packet.slid());
		response.lrh.set(ib::Lrh::service_level, packet.lrh.get(ib::Lrh::service_level));
		response.bth.set(ib::Bth::destination_qp, packet.deth.get(ib::Deth::source_qp));
		forward(std::move(response), *port(0));
	}
}

// The hop pointer counts the links crossed. It is zero where a route that began by LID turns directed.
void Switch::route_outbound(Mad mad, const Packet &packet, Port &arrival)
{
	const u8 hop = mad.get(Mad::hop_pointer);
	auto way_back = mad.get(Mad::return_path);
	if (hop > 0)
		way_back[hop] = arrival.number();
	mad.set(Mad::return_path, way_back);

	if (hop < mad.get(Mad::hop_count)) {
		send_directed(mad.set(Mad::hop_pointer, hop + 1), mad.get(Mad::initial_path)[hop + 1]);
		return;
	}
	// A route that ends with a part routed by LID is not supported.
	if (mad.get(Mad::directed_dlid) != ib::permissive_lid)
		return;

	auto reply = answer(mad, arrival);
	if (!reply)
		return;
	reply->set(Mad::returning, true);
	if (hop > 0)
		send_directed(*reply, arrival.number());
	else
		forward(packet_of(*reply, lid(), packet.slid()), *port(0));
}

void Switch::route_returning(Mad mad)
{
	if (mad.get(Mad::hop_pointer) == 0)
		return;
	const u8 hop = mad.get(Mad::hop_pointer) - 1;
	mad.set(Mad::hop_pointer, hop);
	if (hop > 0)
		send_directed(mad, mad.get(Mad::return_path)[hop]);
	else
		forward(packet_of(mad, lid(), mad.get(Mad::directed_slid)), *port(0));
}

void Switch::send_directed(const Mad &mad, u8 port_number)
{
	Packet packet = packet_of(mad, ib::permissive_lid, ib::permissive_lid);
	fabric_.capture(packet);
	if (Port *exit = port(port_number))
		fabric_.transmit(*exit, std::move(packet));
}

void Switch::state_changed(Port &port, PortState before)
{
	if (before != PortState::down && port.link_is_up())
		return;
	info_.set(SwitchInfo::port_state_changed, true);
	++trap_transaction_;
	traps_left_ = trap_attempts;
	trap_timer_.start();
}

void Switch::send_trap()
{
	using ib::Notice;
	if (!info_.get(SwitchInfo::port_state_changed) || traps_left_ == 0)
		return;
	--traps_left_;
	trap_timer_.start(trap_interval);

	const ib::PortInfo &own = port(0)->info;
	if (own.get(ib::PortInfo::sm_lid) == 0)
		return;
	const Notice notice = Notice{}.set(Notice::type, Notice::urgent)
				      .set(Notice::producer, type())
				      .set(Notice::trap, ib::TrapNumber::link_state_changed)
				      .set(Notice::switch_lid, lid());
	forward(packet_of(port(0)->trap(notice, trap_transaction_), lid(), own.get(ib::PortInfo::sm_lid)),
		*port(0));
}

MadStatus Switch::access_own_attribute(Mad &mad)
{
	using Modifier = ib::MulticastForwardingModifier;
	const u32 modifier = mad.get(Mad::modifier);

	switch (mad.get(Mad::attribute)) {
	case ib::Attribute::switch_info:
		return access_switch_info(mad);
	case ib::Attribute::linear_forwarding_table:
		return access_block<ib::LinearForwardingBlock>(mad, unicast_table_, modifier);
	case ib::Attribute::multicast_forwarding_table:
		if (const u32 group = Modifier::port_group.decode(modifier); group < multicast_tables_.size())
			return access_block<ib::MulticastForwardingBlock>(mad, multicast_tables_[group],
									  Modifier::block.decode(modifier));
		return MadStatus::invalid_value;
	default:
		return MadStatus::unsupported_attribute;
	}
}

MadStatus Switch::access_switch_info(Mad &mad)
{
	const SwitchInfo wanted = mad.get(Mad::data<SwitchInfo>);
	const bool valid = !is_set(mad) || wanted.get(SwitchInfo::linear_top) < unicast_table_.size();
	if (is_set(mad) && valid) {
		const auto copy = [&](auto... fields) { (info_.set(fields, wanted.get(fields)), ...); };
		copy(SwitchInfo::linear_top, SwitchInfo::default_ports, SwitchInfo::life_time,
		     SwitchInfo::multicast_top);
		// Writing a one clears this bit.
		if (wanted.get(SwitchInfo::port_state_changed))
			info_.set(SwitchInfo::port_state_changed, false);
	}
	mad.set(Mad::data<SwitchInfo>, info_);
	return valid ? MadStatus::ok : MadStatus::invalid_value;
}

} // namespace ridge::model
