// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The commands that set up an Ethernet port and its steering, and that read its statistics.
#include "model/connectx/ethernet/nic.hpp"

namespace ridge::model::connectx {

namespace {

using eth::GeneralSettings;
using eth::PortForm;
using eth::PortSetting;
using eth::SetPortModifier;
using Limits = eth::DeviceLimits;

eth::SpeedCode code_of(ethernet::Speeds speed)
{
	switch (speed) {
	case ethernet::speed::gbe_1:
		return eth::SpeedCode::gbe_1;
	case ethernet::speed::gbe_10:
		return eth::SpeedCode::xfi_10g;
	case ethernet::speed::gbe_40:
		return eth::SpeedCode::gbe_40;
	case ethernet::speed::gbe_56:
		return eth::SpeedCode::gbe_56;
	default:
		return eth::SpeedCode::other;
	}
}

} // namespace

void Nic::add_port_commands(CommandTable &table)
{
	table.intercept(Opcode::set_port, [this](Command &command) { return set_port(command); });
	table.intercept(Opcode::init_port, [this](Command &command) { return open_port(command); });
	table.intercept(Opcode::close_port, [this](Command &command) {
		EthernetPort &closing = require_port(command.modifier());
		closing.settings.open = false;
		closing.update_link();
		return false;
	});
	table.intercept(Opcode::close_hca, [this](Command &) {
		card_.monitor.counter("leaked_groups") += steering_->rule_count();
		stop();
		return false;
	});
	table.add(Opcode::dump_eth_stats, while_open, [this](Command &command) { dump_statistics(command); });
	if (offers(Limits::port_remapping))
		table.add(Opcode::virt_port_map, while_open, [this](Command &command) {
			roce_.map_ports(command.read_mailbox<eth::PortMap>());
		});
	if (offers(Limits::config_dev))
		table.intercept(Opcode::config_dev,
				[this](Command &command) { return configure_device(command); });
}

void Nic::change_device(const hw::connectx::DeviceConfig &config)
{
	using Config = eth::DeviceConfig;
	roce_.configure({config});
	if (!config.get(Config::change_vxlan_port))
		return;
	if (!offers(Limits::vxlan))
		refuse(Status::bad_parameter, "this card has no VXLAN");
	vxlan_port_ = config.get(Config::vxlan_port);
}

bool Nic::configure_device(Command &command)
{
	using Config = eth::DeviceConfig;
	if (command.opcode_modifier() == Config::change)
		change_device(command.read_mailbox<Config>());
	else if (command.opcode_modifier() == Config::query && sums_all_ip())
		command.reply(Config{}.set(Config::port_1_checksum_mode, Config::sums_all_ip)
				      .set(Config::port_2_checksum_mode, Config::sums_all_ip));
	else
		return false;
	return true;
}

void Nic::add_steering_commands(CommandTable &table)
{
	for (const Opcode opcode : {Opcode::mgid_hash, Opcode::read_mgm, Opcode::write_mgm})
		table.intercept(opcode, [this](Command &command) {
			using Default = eth::DefaultGroupModifier;
			steering_->check_group_command(command);
			if (command.opcode() != Opcode::write_mgm ||
			    command.opcode_modifier() != Default::opcode_modifier)
				return false;
			steering_->set_default_group(require_port(command.modifier(Default::port)).number(),
						     command);
			return true;
		});
	table.add(Opcode::set_mcast_fltr, while_open, [this](Command &command) {
		steering_->filter_multicast(require_port(command.modifier()).number(), command);
	});
	// Linux sends it neither at open nor for promiscuous mode, so it cannot be what lets a VLAN in.
	table.add(Opcode::set_vlan_fltr, while_open, [this](Command &command) {
		require_port(command.modifier());
		command.read_mailbox<eth::VlanFilter>();
	});
	if (!offers(Limits::managed_steering))
		return;
	table.add(Opcode::attach_flow, while_open,
		  [this](Command &command) { steering_->rules().attach(command); });
	table.add(Opcode::detach_flow, while_open,
		  [this](Command &command) { steering_->rules().detach(command); });
	if (offers(Limits::steers_ipoib))
		table.add(Opcode::steer_qp_range, while_open,
			  [this](Command &command) { steering_->rules().steer_qps(command); });
}

EthernetPort &Nic::require_port(u32 number)
{
	if (number < 1 || number > ports_.size())
		refuse(Status::bad_parameter, "there is no port %u", number);
	return port(number);
}

PortType Nic::sense(u8 number) const
{
	if (ports_.at(number - 1).faults.unplugged)
		return PortType::none;
	const bool is_ethernet = equipment_.only_ethernet || equipment_.senses_ethernet.at(number - 1);
	return is_ethernet ? PortType::ethernet : PortType::infiniband;
}

void Nic::describe_link(u8 number, hw::connectx::PortLimits &limits)
{
	using Link = eth::PortLimits;
	const EthernetPort &asked = port(number);
	if (asked.is_ethernet())
		limits.set(Link::link_up, asked.speed() != 0)
			.set(Link::negotiates, true)
			.set(Link::negotiated, asked.speed() != 0)
			.set(Link::speed, code_of(asked.speed()));
}

void Nic::check_type(const EthernetPort &port, PortType type) const
{
	if (type == PortType::infiniband && equipment_.only_ethernet)
		refuse(Rule::port_type, Status::bad_parameter, "port %u can only be Ethernet", port.number());
	if (port.settings.open && port.settings.type != type)
		refuse(Rule::port_type, Status::bad_parameter, "port %u is open as %s", port.number(),
		       port.is_ethernet() ? "Ethernet" : "InfiniBand");
}

bool Nic::set_port(Command &command)
{
	const auto form = static_cast<PortForm>(command.opcode_modifier());
	if (form == PortForm::infiniband) {
		EthernetPort &chosen = require_port(command.modifier());
		check_type(chosen, PortType::infiniband);
		chosen.settings.type = PortType::infiniband;
		chosen.settings.frame_size = 0;
		return false;
	}

	EthernetPort &chosen = require_port(command.modifier(SetPortModifier::port));
	if (form == PortForm::ethernet) {
		check_type(chosen, PortType::ethernet);
		set_ethernet_port(chosen, command);
		chosen.settings.type = PortType::ethernet;
	} else if (form == PortForm::beacon && offers(Limits::beacon)) {
		chosen.settings.blinking =
			command.read_mailbox<eth::Beacon>().get(eth::Beacon::duration) != 0;
	} else {
		refuse(Status::bad_parameter, "modifier %u is not modelled", command.opcode_modifier());
	}
	return true;
}

void Nic::set_ethernet_port(EthernetPort &port, Command &command)
{
	const PortSetting setting = command.modifier(SetPortModifier::setting);
	switch (setting) {
	case PortSetting::general:
		return set_general(port, command.read_mailbox<GeneralSettings>());
	case PortSetting::receive_qps:
		return steering_->set_receive_qps(port.number(), command);
	case PortSetting::macs:
		port.settings.macs = command.read_list<eth::MacEntry>(eth::address_table_size);
		return steering_->set_macs(port.number(), port.settings.macs);
	case PortSetting::vlans:
		port.settings.vlans = command.read_list<eth::VlanEntry>(eth::address_table_size);
		return;
	case PortSetting::gids:
	case PortSetting::typed_gids:
		return roce_.set_gids(port, command, setting == PortSetting::typed_gids);
	case PortSetting::traffic_classes: // frames never wait, so no class comes before another
		return;
	case PortSetting::scheduler:
		return set_classes(port, command);
	case PortSetting::vxlan:
		if (const auto vxlan = command.read_mailbox<eth::VxlanSettings>(); !offers(Limits::vxlan))
			refuse(Status::bad_parameter, "this card has no VXLAN");
		else if (vxlan.get(eth::VxlanSettings::change_parsing))
			port.settings.parses_vxlan = vxlan.get(eth::VxlanSettings::parses);
		return;
	default:
		refuse(Status::bad_parameter, "setting %#x is not modelled", raw(setting));
	}
}

void Nic::set_classes(EthernetPort &port, Command &command) const
{
	if (!offers(Limits::schedules_classes))
		refuse(Status::bad_parameter, "this card has no scheduler");
	port.settings.classes = command.read_list<eth::ClassSchedule>(eth::priorities);
}

void Nic::set_general(EthernetPort &port, const GeneralSettings &request)
{
	const auto asks_both = [&](auto change, auto pause, auto priorities) {
		return request.get(change) && request.get(pause) && request.get(priorities);
	};
	if (asks_both(GeneralSettings::change_send_pause, GeneralSettings::send_pause,
		      GeneralSettings::send_pause_priorities) ||
	    asks_both(GeneralSettings::change_receive_pause, GeneralSettings::receive_pause,
		      GeneralSettings::receive_pause_priorities))
		refuse(Rule::pause_modes, Status::bad_parameter,
		       "port %u is to pause as a whole and by priority", port.number());

	if (request.get(GeneralSettings::change_frame_size)) {
		const u32 size = request.get(GeneralSettings::frame_size);
		if (size < ethernet::min_frame_size + ethernet::fcs_size || size > max_mtu + frame_overhead)
			refuse(Status::bad_parameter, "a port cannot take frames of %u bytes", size);
		port.settings.frame_size = size;
	}
	if (request.get(GeneralSettings::change_receive_pause)) {
		port.settings.pauses = request.get(GeneralSettings::receive_pause);
		port.settings.paused_priorities = request.get(GeneralSettings::receive_pause_priorities);
	}
	if (request.get(GeneralSettings::change_ignore_fcs) && offers(Limits::ignores_fcs))
		port.settings.ignore_fcs = request.get(GeneralSettings::ignore_fcs);
	if (request.get(GeneralSettings::change_roce_mode))
		roce_.set_mode(port, request.get(GeneralSettings::roce_mode));
}

// Linux opens an Ethernet port at probe, and again with its interface.
bool Nic::open_port(const Command &command)
{
	EthernetPort &opening = require_port(command.modifier());
	if (!opening.is_ethernet() && !equipment_.only_ethernet)
		opening.settings.type = PortType::infiniband;
	else if (opening.settings.frame_size == 0)
		refuse(Rule::port_type, Status::bad_parameter, "Ethernet port %u has no frame size",
		       opening.number());
	opening.settings.open = true;
	opening.update_link();
	return opening.is_ethernet();
}

// No pause frame is ever sent, so those counts stay at zero.
void Nic::dump_statistics(Command &command)
{
	using Modifier = eth::StatisticsModifier;
	EthernetPort &asked = require_port(command.modifier(Modifier::port));
	if (command.modifier(Modifier::pause)) {
		if (!offers(Limits::pause_statistics))
			refuse(Status::bad_parameter, "this card does not count pause frames");
		return command.reply(eth::PauseStatistics{});
	}
	command.reply(asked.statistics);
	if (command.modifier(Modifier::clear))
		asked.statistics = {};
}

} // namespace ridge::model::connectx
