// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/agents/port.hpp"

#include <algorithm>

namespace ridge::model {
namespace {

using ib::PhysicalState;
using ib::PortInfo;
using ib::PortState;

constexpr u8 arbitration_entries = 8;
// 4.096 us << 16 is a quarter of a second.
constexpr u8 response_time = 16;

PortInfo power_on_info(const NodeIdentity &identity)
{
	const u8 speeds = identity.speed == LinkSpeed::sdr ? ib::link_speed::sdr
			  : identity.speed == LinkSpeed::ddr
				  ? ib::link_speed::sdr | ib::link_speed::ddr
				  : ib::link_speed::sdr | ib::link_speed::ddr | ib::link_speed::qdr;
	const u8 extended_speeds = identity.speed == LinkSpeed::fdr ? ib::extended_speed::fdr : 0;
	const u8 widths = ib::link_width::x1 | (identity.one_lane ? 0 : ib::link_width::x4);

	return PortInfo{}
		.set(PortInfo::gid_prefix, ib::default_gid_prefix)
		.set(PortInfo::capability_mask, identity.capability_mask)
		.set(PortInfo::width_supported, widths)
		.set(PortInfo::width_enabled, widths)
		.set(PortInfo::width_active, std::bit_floor(widths))
		.set(PortInfo::speed_supported, speeds)
		.set(PortInfo::speed_enabled, speeds)
		.set(PortInfo::speed_active, ib::link_speed::sdr)
		.set(PortInfo::extended_speed_supported, extended_speeds)
		.set(PortInfo::extended_speed_enabled, extended_speeds)
		.set(PortInfo::state, PortState::down)
		.set(PortInfo::physical_state, PhysicalState::disabled)
		.set(PortInfo::link_down_default, PhysicalState::polling)
		.set(PortInfo::mtu_capability, ib::mtu_code(identity.max_mtu))
		.set(PortInfo::neighbor_mtu, ib::mtu_code(identity.max_mtu))
		.set(PortInfo::vl_capability, vl_code(identity.data_vls))
		.set(PortInfo::operational_vls, vl_code(identity.data_vls))
		.set(PortInfo::vl_arbitration_high_entries, arbitration_entries)
		.set(PortInfo::vl_arbitration_low_entries, arbitration_entries)
		.set(PortInfo::guids, identity.guids)
		.set(PortInfo::response_time, response_time);
}

} // namespace

void PortStatistics::Flow::count(const Packet &packet)
{
	dwords += packet.dwords();
	++packets;
	++(ib::is_multicast(packet.dlid()) ? multicast : unicast);
}

Port::Port(PortOwner &owner, u8 number, u64 guid, const NodeIdentity &identity)
	: owner_(owner), number_(number), guid_(guid), identity_(identity)
{
	info = power_on_info(identity_);
	reset();
}

Port::~Port()
{
	if (peer_)
		peer_->peer_ = nullptr;
}

void Port::reset()
{
	switch_on(false);
	info = power_on_info(identity_);
	pkeys.assign(identity_.pkeys, Be16{0});
	pkeys.at(0) = Be16{ib::default_pkey};
	guids.assign(identity_.guids, Be64{0});
	guids.at(0) = Be64{guid_};
	sl_to_vl = {};
	vl_arbitration = {};
	statistics = {};
	disabled_by_manager = false;
}

void Port::connect(Port &peer)
{
	peer_ = &peer;
	peer.peer_ = this;
	retrain();
}

void Port::switch_on(bool on)
{
	if (on == switched_on_)
		return;
	switched_on_ = on;
	retrain();
}

void Port::retrain()
{
	link_down();
	if (!peer_)
		return;
	peer_->link_down();
	if (ready() && peer_->ready()) {
		link_up();
		peer_->link_up();
	}
}

void Port::set_state(PortState state)
{
	const PortState before = this->state();
	info.set(PortInfo::state, state);
	if (state != before)
		owner_.state_changed(*this, before);
}

void Port::link_up()
{
	const PortInfo &other = peer_->info;
	const auto best_shared = [&](auto field) {
		return std::bit_floor<u8>(info.get(field) & other.get(field));
	};
	const auto lesser = [&](auto field) { return std::min(info.get(field), other.get(field)); };

	info.set(PortInfo::physical_state, PhysicalState::link_up)
		.set(PortInfo::width_active,
		     std::max(best_shared(PortInfo::width_enabled), ib::link_width::x1))
		.set(PortInfo::speed_active,
		     std::max(best_shared(PortInfo::speed_enabled), ib::link_speed::sdr))
		.set(PortInfo::extended_speed_active, best_shared(PortInfo::extended_speed_enabled))
		.set(PortInfo::neighbor_mtu, lesser(PortInfo::mtu_capability))
		.set(PortInfo::operational_vls, lesser(PortInfo::vl_capability));
	set_state(PortState::init);
}

void Port::link_down()
{
	statistics.link_downed += link_is_up();
	info.set(PortInfo::physical_state, ready() ? PhysicalState::polling : PhysicalState::disabled)
		.set(PortInfo::speed_active, ib::link_speed::sdr)
		.set(PortInfo::extended_speed_active, 0);
	set_state(PortState::down);
}

ib::MellanoxPortInfo Port::mellanox_info() const
{
	using Info = ib::MellanoxPortInfo;
	const bool active = identity_.fdr10 && peer_ && peer_->identity_.fdr10 &&
			    info.get(PortInfo::speed_active) == ib::link_speed::qdr &&
			    !info.get(PortInfo::extended_speed_active);
	return Info{}
		.set(Info::fdr10_supported, identity_.fdr10)
		.set(Info::fdr10_enabled, identity_.fdr10)
		.set(Info::fdr10_active, active);
}

ib::Mad Port::trap(ib::Notice notice, u64 transaction) const
{
	notice.set(ib::Notice::generic, true).set(ib::Notice::issuer_lid, lid());
	return ib::query(ib::ManagementClass::subnet, ib::Attribute::notice)
		.set(ib::Mad::method, ib::Method::trap)
		.set(ib::Mad::transaction, transaction)
		.set(ib::Mad::mkey, info.get(PortInfo::mkey))
		.set(ib::Mad::data<ib::Notice>, notice);
}

ib::Gid Port::gid(u8 index) const
{
	// The index wraps, since InfiniHost's address vectors number the GIDs of both ports in one sequence.
	const Be64 guid = guids[index % guids.size()];
	return std::bit_cast<ib::Gid>(std::array{Be64{info.get(PortInfo::gid_prefix)}, guid});
}

bool Port::has_gid(const ib::Gid &wanted) const
{
	const auto [prefix, guid] = std::bit_cast<std::array<Be64, 2>>(wanted);
	return (prefix.value() == info.get(PortInfo::gid_prefix) ||
		prefix.value() == ib::default_gid_prefix) &&
	       guid.value() != 0 && std::ranges::find(guids, guid) != guids.end();
}

bool Port::admit_outgoing(const Packet &packet)
{
	const PortState needed = packet.on_management_lane() ? PortState::init : PortState::active;
	if (!peer_ || state() < needed ||
	    packet.payload.size() > ib::mtu_bytes(info.get(PortInfo::neighbor_mtu))) {
		++statistics.transmit_discards;
		return false;
	}
	statistics.transmitted.count(packet);
	return true;
}

bool Port::admit_incoming(const Packet &packet)
{
	if (state() < (packet.on_management_lane() ? PortState::init : PortState::armed))
		return false;
	statistics.received.count(packet);
	return true;
}

} // namespace ridge::model
