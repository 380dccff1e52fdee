// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX ports: their link type, their configuration and their rates.
#include "chips/connectx/connectx.hpp"
#include "core/agents.hpp"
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

// The type that the stock driver would give a port that can be either.
bool prefers_ethernet(Firmware &firmware, const hw::DeviceLimits &limits, const Options &options,
		      PortNumber port, const PortLimits &port_limits)
{
	const bool can_sense = limits.get(Limits::mixed_port_types) &&
			       (options.always_senses || limits.get(Limits::port_sensing));
	if (can_sense && port_limits.get(PortLimits::sense_by_default)) {
		auto sensed = firmware.run(SensePort{port});
		if (sensed && (*sensed == raw(PortType::infiniband) || *sensed == raw(PortType::ethernet)))
			return *sensed == raw(PortType::ethernet);
	}
	return port_limits.get(PortLimits::suggests_ethernet);
}

} // namespace

Result<PortCapabilities> admit_port(Firmware &firmware, device *log, const hw::DeviceLimits &limits,
				    const Options &options, PortNumber port)
{
	PortLimits port_limits;
	TRY(firmware.read(QueryPort{port}, port_limits));

	const PortType supported = port_limits.get(PortLimits::supported);
	if (supported != PortType::infiniband && supported != PortType::either) {
		dev_info(log, "leaving the card to mlx4_core: port %u can only be Ethernet\n", port);
		return Error{ENODEV};
	}
	if (supported == PortType::either && !options.force_infiniband &&
	    prefers_ethernet(firmware, limits, options, port, port_limits)) {
		dev_info(log,
			 "leaving the card to mlx4_core: port %u is Ethernet; force_ib=1 makes it "
			 "InfiniBand\n",
			 port);
		return Error{ENODEV};
	}
	return PortCapabilities{.gids = 1U << port_limits.get(PortLimits::log_max_gids),
				.pkeys = 1U << port_limits.get(PortLimits::log_max_pkeys)};
}

Result<PortHardware::SpecialQps> PortFacet::prepare()
{
	TRY(chip_.firmware.run(command::ConfSpecialQp{chip_.capabilities.first_special_qp}));
	SpecialQps special{chip_.firmware.try_on_release(command::ConfSpecialQp{})};
	for (PortNumber port = 1; port <= chip_.capabilities.port_count; ++port)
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
