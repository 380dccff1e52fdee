// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX's port commands.
#include "model/connectx/connectx.hpp"

#include <algorithm>

#include "ridge/hw/connectx/port.hpp"

namespace ridge::model::connectx {

namespace {

using cx::PortType;

constexpr u32 vls_when_few = 2;

u32 log_of(u32 power_of_two)
{
	return std::countr_zero(power_of_two);
}

} // namespace

void ConnectX::add_port_commands()
{
	CommandTable &table = commands();
	table.add(Opcode::mod_stat_cfg, unless_stopped,
		  [this](Command &command) { configure_statically(command); });
	table.add(Opcode::query_port, unless_stopped, [this](Command &command) { query_port(command); });
	table.add(Opcode::sense_port, unless_stopped, [this](Command &command) { sense_port(command); });
	table.add(Opcode::set_port, while_open, [this](Command &command) { set_port(command); });
	table.add(Opcode::init_port, while_open,
		  [this](Command &command) { adapter().open_port(port_in(command)); });
	table.add(Opcode::set_node, while_open, [this](Command &command) {
		const auto text = command.read_mailbox<cx::NodeDescription>().get(cx::NodeDescription::text);
		adapter().set_description(std::string(text.begin(), std::ranges::find(text, 0)));
	});
}

void ConnectX::configure_statically(Command &command) const
{
	using cx::PortIdentity;
	if (command.opcode_modifier() == PortIdentity::opcode_modifier) {
		const u64 guid =
			spec().node.guid + require_port(command.modifier() >> PortIdentity::port_shift);
		return command.reply(PortIdentity{}
					     .set(PortIdentity::guid_high, guid >> 32)
					     .set(PortIdentity::guid_low, guid));
	}
	if (command.opcode_modifier() != 0 ||
	    command.read_mailbox<cx::StaticConfig>().get(cx::StaticConfig::log_page_size))
		refuse(Status::bad_parameter, "only a page size of 4 KiB is modelled");
}

void ConnectX::query_port(Command &command)
{
	using Port = cx::PortLimits;
	constexpr u32 one_and_four_lanes = 3;
	constexpr u32 log_addresses = 7;
	constexpr u64 mellanox_mac_prefix = 0x0002c9ULL << 24;

	const u8 port = port_in(command);
	const NodeIdentity &node = spec().node;
	const bool only_ethernet = nic_.equipment().only_ethernet;
	Port limits = Port{}.set(Port::link_up, adapter().link_is_up(port))
			      .set(Port::supported, only_ethernet ? PortType::ethernet : PortType::either)
			      .set(Port::suggests_ethernet, only_ethernet)
			      .set(Port::sense_by_default, !only_ethernet)
			      .set(Port::max_mtu, log_of(node.max_mtu / hw::mtu_bytes(0)))
			      .set(Port::ethernet_mtu, Nic::max_mtu)
			      .set(Port::max_width, one_and_four_lanes)
			      .set(Port::log_max_gids, log_of(node.guids))
			      .set(Port::log_max_pkeys, log_of(node.pkeys))
			      .set(Port::log_max_vlans, log_addresses)
			      .set(Port::log_max_macs, log_addresses)
			      .set(Port::max_vls, node.data_vls)
			      .set(Port::mac, mellanox_mac_prefix | static_cast<u16>(node.guid + port));
	nic_.describe_link(port, limits);
	command.reply(limits);
}

void ConnectX::sense_port(Command &command) const
{
	command.set_output(raw(nic_.sense(port_in(command))));
}

void ConnectX::set_port(Command &command)
{
	using hw::SetPort;
	const u8 port = port_in(command);
	const auto request = command.read_mailbox<SetPort>();
	const NodeIdentity &node = spec().node;

	PortSettings settings;
	settings.capability_mask = request.get(SetPort::capability_mask);
	settings.reset_qkey_violations = request.get(SetPort::reset_qkey_violations);
	if (request.get(SetPort::change_mtu))
		settings.max_mtu = require_mtu(request.get(SetPort::mtu));
	if (request.get(SetPort::change_vls))
		settings.data_vls = require_vls(request.get(SetPort::vls));

	if (oddities_.few_vls && settings.max_mtu == node.max_mtu && settings.data_vls > vls_when_few)
		refuse(Status::bad_size, "the port lacks the buffers for that many VLs");
	adapter().configure_port(port, settings);
}

} // namespace ridge::model::connectx
