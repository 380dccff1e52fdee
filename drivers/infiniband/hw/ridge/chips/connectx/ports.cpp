// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX ports: their link type, their configuration and their rates.
#include "chips/connectx/connectx.hpp"
#include "core/agents.hpp"
#include "ridge/hw/connectx/ethernet/port.hpp"
#include "ridge/hw/connectx/wqe.hpp"

namespace ridge::chips::connectx {
namespace {

using cx::PortLimits;
using cx::PortType;
using hw::Opcode;
using Limits = cx::DeviceLimits;

using QueryPort = Command<Opcode::query_port, PortNumber, Nothing, PortLimits>;
using SensePort = Command<Opcode::sense_port, PortNumber, Nothing, u64>;
using InitPort = Command<Opcode::init_port, PortNumber>;
using SetNode = Command<Opcode::set_node, u32, hw::ib::NodeDescription>;

static_assert(raw(PortType::infiniband) == raw(LinkLayer::infiniband) &&
	      raw(PortType::ethernet) == raw(LinkLayer::ethernet));

std::optional<LinkLayer> layer_of(u64 type)
{
	if (type != raw(PortType::infiniband) && type != raw(PortType::ethernet))
		return std::nullopt;
	return static_cast<LinkLayer>(type);
}

std::optional<LinkLayer> sense_layer(Firmware &firmware, PortNumber port)
{
	auto sensed = firmware.run(SensePort{port});
	return sensed ? layer_of(*sensed) : std::nullopt;
}

} // namespace

Result<PortCapabilities> read_port(CommonFacts &chip, const Options &options, PortNumber port)
{
	PortLimits limits;
	TRY(chip.firmware.read(QueryPort{port}, limits));
	PortCapabilities can{
		.gids = 1U << limits.get(PortLimits::log_max_gids),
		.pkeys = 1U << limits.get(PortLimits::log_max_pkeys),
		.can_be_either = limits.get(PortLimits::supported) == PortType::either,
		.mac = limits.get(PortLimits::mac),
		.max_ethernet_mtu = limits.get(PortLimits::ethernet_mtu),
		.can_wake = (chip.limits.get(cx::eth::DeviceLimits::wake_on_lan) >> (port - 1) & 1) != 0,
	};
	if (!can.can_be_either) {
		const auto only = layer_of(raw(limits.get(PortLimits::supported)));
		if (!only) {
			dev_err(chip.pci.log(), "port %u can be neither InfiniBand nor Ethernet\n", port);
			return Error{ENODEV};
		}
		can.layer = *only;
		return can;
	}

	const bool suggests_ethernet = limits.get(PortLimits::suggests_ethernet) && !options.force_infiniband;
	can.layer = layer_of(options.named_types[port - 1])
			    .value_or(suggests_ethernet ? LinkLayer::ethernet : LinkLayer::infiniband);
	can.can_sense = chip.limits.get(Limits::mixed_port_types) &&
			(options.always_senses || chip.limits.get(Limits::port_sensing));
	can.senses_by_default =
		can.can_sense && limits.get(PortLimits::sense_by_default) && !options.force_infiniband;
	if (const auto sensed = can.senses_by_default ? sense_layer(chip.firmware, port) : std::nullopt) {
		can.layer = *sensed;
		can.has_sensed = true;
	}
	return can;
}

std::optional<LinkLayer> PortFacet::sense(PortNumber port)
{
	return sense_layer(chip_.firmware, port);
}

Result<PortHardware::SpecialQps> PortFacet::prepare()
{
	TRY(chip_.firmware.run(command::ConfSpecialQp{chip_.capabilities.first_special_qp}));
	SpecialQps special{chip_.firmware.try_on_release(command::ConfSpecialQp{})};
	for (PortNumber port = 1; port <= chip_.capabilities.port_count; ++port)
		if (!chip_.capabilities.port(port).is_ethernet())
			TRY(configure(port));
	return special;
}

// Asks for the largest MTU, with as many virtual lanes as the port's buffers then allow.
Status PortFacet::configure(PortNumber port)
{
	using hw::SetPort;
	constexpr u32 most_lanes = 8;
	auto info = query_port_info(chip_.firmware, port);
	if (!info)
		dev_warn(chip_.pci.log(), "port %u does not say what it can do, so it will claim nothing\n",
			 port);
	auto settings = SetPort{}
				.set(SetPort::capability_mask,
				     info ? info->get(hw::ib::PortInfo::capability_mask) : 0)
				.set(SetPort::change_mtu, true)
				.set(SetPort::change_vls, true)
				.set(SetPort::mtu, raw(chip_.capabilities.max_mtu));

	for (u32 lanes = most_lanes;; lanes /= 2) {
		const Status set =
			chip_.firmware.run(command::SetPort{port}, settings.set(SetPort::vls, lanes));
		const bool too_many = set.error().number == ENOSPC || set.error().number == ENOMEM;
		if (!too_many || lanes == 1)
			return set;
	}
}

Status PortFacet::open(PortNumber port)
{
	return chip_.firmware.run(InitPort{port});
}

// So that the firmware can tell the subnet manager of the change.
Status PortFacet::announce_description(const hw::ib::NodeDescription &text)
{
	return chip_.firmware.run(SetNode{cx::NodeDescription::input_modifier}, text);
}

// A rate that the chip lacks becomes the next code down that it has.
u8 PathFacet::encode_rate(Rate rate, u32) const
{
	if (rate == Rate::of_the_port)
		return 0;
	const u32 supported = chip_.limits.get(Limits::static_rates);
	u32 code = min(raw(rate) + cx::static_rate_offset, hw::AddressVector::static_rate.max);
	while (code > raw(Rate::sdr_1x) + cx::static_rate_offset && !(supported >> code & 1))
		--code;
	return code;
}

Rate PathFacet::decode_rate(u8 code, u32) const
{
	return code > cx::static_rate_offset ? static_cast<Rate>(code - cx::static_rate_offset)
					     : Rate::of_the_port;
}

} // namespace ridge::chips::connectx
