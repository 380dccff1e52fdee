// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The event queues, ports and rates that Tavor and Arbel have in common.
#include "chips/infinihost/facets.hpp"

namespace ridge::chips::infinihost {
namespace {

using hw::Opcode;
using Limits = ih::DeviceLimits;

using Hw2SwEq = Command<Opcode::hw2sw_eq, EqNumber, Nothing, Ignored>;
using InitPort = Command<Opcode::init_port, PortNumber, hw::InitPort>;

} // namespace

EqFormat EventFacet::eq_format() const
{
	return {.entry_size = hw::eqe_size, .hands_entries_back = true};
}

EventHardware::QueueCount EventFacet::eq_count() const
{
	return {.least = 3, .most = 3};
}

EqRole EventFacet::eq_role(u32 index) const
{
	constexpr u32 commands_outstanding = 128;
	if (index == 0)
		return completion_role(chip_.capabilities);
	if (index == 2)
		return {EqRole::Kind::commands, commands_outstanding, event_mask(hw::EventType::command)};
	const u64 mask = object_and_port_events | event_mask(hw::EventType::card_fatal) |
			 (chip_.limits.get(Limits::srq) ? srq_events : 0);
	return asynchronous_role(chip_.capabilities, mask);
}

Result<Undo> EventFacet::create_eq(const EqSpec &spec)
{
	using Context = ih::EqContext;
	auto context = Context{}
			       .set(Context::owned_by_card, true)
			       .set(Context::translated, true)
			       .set(Context::log_size, spec.log_depth)
			       .set(Context::interrupt,
				    spec.msi_x_vector ? Context::msix_interrupt_base + *spec.msi_x_vector
						      : chip_.interrupt_pin)
			       .set(Context::lkey, spec.ring.key);
	add_own_fields(spec, context);
	return chip_.firmware.hand_over(command::Sw2HwEq{spec.number}, context, Hw2SwEq{spec.number});
}

Result<PortHardware::SpecialQps> PortFacet::prepare()
{
	using command::ConfSpecialQp;
	SpecialQps special;
	for (const auto type : {raw(ih::SpecialQpType::smi), raw(ih::SpecialQpType::gsi)}) {
		const QpNumber first{raw(chip_.capabilities.first_special_qp) + type * ih::special_qp_block};
		TRY(chip_.firmware.run(ConfSpecialQp{first, type}));
		special[type] = chip_.firmware.try_on_release(ConfSpecialQp{{}, type});
	}
	return special;
}

Status PortFacet::open(PortNumber port)
{
	using Settings = hw::InitPort;
	const auto settings = Settings{}
				      .set(Settings::mtu, chip_.limits.get(Limits::max_mtu))
				      .set(Settings::width, chip_.limits.get(Limits::max_width))
				      .set(Settings::vls, chip_.limits.get(Limits::max_vls))
				      .set(Settings::gids, chip_.capabilities.port(port).gids)
				      .set(Settings::pkeys, chip_.capabilities.port(port).pkeys);
	return chip_.firmware.run(InitPort{port}, settings);
}

u8 PathFacet::encode_rate(Rate rate, u32 link_rate) const
{
	// Every firmware has this code, and it is never faster than another.
	constexpr u8 fallback = 1;
	const u32 multiple = multiple_of(rate);
	if (multiple == 0)
		return 0;
	const u8 code = queue::infinihost_rate_code(chip_.capabilities.format(), multiple, link_rate);
	return code == 0 || (chip_.static_rates >> code & 1) ? code : fallback;
}

} // namespace ridge::chips::infinihost
