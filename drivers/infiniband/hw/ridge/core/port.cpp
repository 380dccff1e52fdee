// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/port.hpp"

#include "core/adapter.hpp"

namespace ridge::inline core {
namespace {

using hw::Eqe;
using hw::ib::Attribute;
using hw::ib::Mad;
using hw::ib::PortInfo;
using hw::ib::SlToVlTable;

u32 lanes_of(const PortInfo &info)
{
	constexpr u32 four = 2, eight = 4, twelve = 8;
	const u32 width = info.get(PortInfo::width_active);
	return width == four ? 4 : width == eight ? 8 : width == twelve ? 12 : 1;
}

} // namespace

Status Port::start()
{
	if (capabilities().is_ethernet()) {
		addresses_ = TRY(make<AddressTables>(*adapter_.chip.ethernet, number_,
						     !adapter_.capabilities.ethernet.steers_each_address));
		if (TrafficCounters *traffic = adapter_.traffic())
			counters_ = TRY(traffic->take(number_));
	}
	subscription_ = TRY(
		adapter_.events.subscribe({Subject::port, number_, adapter_.interrupts().sources()}, *this));
	return {};
}

// The firmware still counts the port as open if it refused to close it.
Port::~Port()
{
	const auto held = lock_.hold();
	if (is_open_)
		close();
}

const PortCapabilities &Port::capabilities() const
{
	return adapter_.capabilities.port(number_);
}

Port::Opened Port::open()
{
	const auto held = lock_.hold();
	if (!is_open_ && !adapter_.chip.ports.open(number_)) {
		dev_warn(adapter_.pci.log(), "port %u stays down, since the firmware does not open it\n",
			 number_);
		return {};
	}
	is_open_ = true;
	++openers_;
	return {*this, {}};
}

void Port::take_back(Link)
{
	const auto held = lock_.hold();
	if (--openers_ == 0)
		close();
}

// An open port reaches no memory by itself, so a refusal is no reason to fence the card.
void Port::close()
{
	lock_.assert_held();
	is_open_ = !adapter_.firmware.run(command::ClosePort{number_});
}

Result<Port::Subscription> Port::listen(PortListener &listener)
{
	const auto held = listeners_lock_.hold();
	TRY(listeners_.add(listener));
	return Subscription{*this, &listener};
}

void Port::take_back(PortListener *listener)
{
	const auto held = listeners_lock_.hold();
	listeners_.remove(*listener);
}

Result<PortStatus> Port::query()
{
	const PortInfo info = TRY(query_port_info(adapter_.firmware, number_));
	link_rate_.store(lanes_of(info) * info.get(PortInfo::speed_active));
	return PortStatus{info, speed_of(info)};
}

LinkSpeed Port::speed_of(const PortInfo &info) const
{
	using hw::ib::MellanoxPortInfo;
	constexpr u32 has_extended_speeds = 1 << 14;
	// The firmware's figure means nothing without a link.
	if (info.get(PortInfo::state) == hw::ib::PortState::down)
		return LinkSpeed::sdr;

	if (info.get(PortInfo::capability_mask) & has_extended_speeds) {
		if (info.get(PortInfo::extended_speed_active) == hw::ib::extended_speed::fdr)
			return LinkSpeed::fdr;
		if (info.get(PortInfo::extended_speed_active) == hw::ib::extended_speed::edr)
			return LinkSpeed::edr;
	}

	const auto speed = static_cast<LinkSpeed>(info.get(PortInfo::speed_active));
	if (speed != LinkSpeed::qdr || !adapter_.capabilities.has_vendor_agents)
		return speed;
	// Firmware that does not know this attribute has no FDR10.
	auto vendor = query_agent<MellanoxPortInfo>(adapter_.firmware, number_, Attribute::mellanox_port_info,
						    number_);
	return vendor && vendor->get(MellanoxPortInfo::fdr10_active) ? LinkSpeed::fdr10 : LinkSpeed::qdr;
}

Result<hw::ib::Gid> Port::gid(u32 index) const
{
	using hw::ib::GuidBlock;
	constexpr u32 per_block = std::tuple_size_v<GuidBlock>;
	TRY(require(index < capabilities().gids, EINVAL, "port %u has no GID %u", number_, index));
	const Be64 prefix{TRY(query_port_info(adapter_.firmware, number_)).get(PortInfo::gid_prefix)};
	const auto block = TRY(
		query_agent<GuidBlock>(adapter_.firmware, number_, Attribute::guid_info, index / per_block));
	return std::bit_cast<hw::ib::Gid>(std::array{prefix, block[index % per_block]});
}

Result<u16> Port::pkey(u32 index) const
{
	using hw::ib::PkeyBlock;
	constexpr u32 per_block = std::tuple_size_v<PkeyBlock>;
	TRY(require(index < capabilities().pkeys, EINVAL, "port %u has no P_Key %u", number_, index));
	const auto block = TRY(
		query_agent<PkeyBlock>(adapter_.firmware, number_, Attribute::pkey_table, index / per_block));
	return block[index % per_block].value();
}

Status Port::change_capabilities(u32 to_set, u32 to_clear, bool resets_qkey_violations)
{
	using hw::SetPort;
	const auto held = lock_.hold();
	const u32 current = TRY(query_port_info(adapter_.firmware, number_)).get(PortInfo::capability_mask);
	const auto settings = SetPort{}
				      .set(SetPort::capability_mask, (current | to_set) & ~to_clear)
				      .set(SetPort::reset_qkey_violations, resets_qkey_violations);
	return adapter_.firmware.run(command::SetPort{number_}, settings);
}

Status Port::ask_agent(const MadOrigin &origin, const Mad &mad, Mad &answer)
{
	const bool changes_port = mad.is_subnet_management() && mad.get(Mad::method) == hw::ib::Method::set;
	const u16 previous_lid = changes_port ? lid_before(mad) : 0;
	TRY(pass_to_agent(adapter_.firmware, adapter_.capabilities, origin, mad, answer));
	if (changes_port && answer.get(Mad::status) == hw::ib::MadStatus::ok)
		note_set(mad, previous_lid);
	return {};
}

// The query also refreshes the link's rate, which is settled by the time a subnet manager gets through.
// If it fails, the Set is taken for a change of LID.
u16 Port::lid_before(const Mad &set)
{
	if (adapter_.capabilities.reports_port_changes || set.get(Mad::attribute) != Attribute::port_info)
		return 0;
	auto status = query();
	return status ? status->info.get(PortInfo::lid) : 0;
}

void Port::note_set(const Mad &set, u16 previous_lid)
{
	const Attribute attribute = set.get(Mad::attribute);
	if (attribute == Attribute::sl_to_vl_table && adapter_.capabilities.gsi_needs_lane)
		lanes_.store(set.get(Mad::data<SlToVlTable>).get(SlToVlTable::lanes));
	if (adapter_.capabilities.reports_port_changes)
		return;

	announce(PortEvent::new_pkeys, attribute == Attribute::pkey_table);
	announce(PortEvent::new_gids, attribute == Attribute::guid_info);
	if (attribute == Attribute::port_info) {
		const PortInfo info = set.get(Mad::data<PortInfo>);
		announce(PortEvent::clients_must_register, info.get(PortInfo::client_reregister));
		announce(PortEvent::new_lid, info.get(PortInfo::lid) != previous_lid);
	}
}

void Port::read_lanes()
{
	if (!adapter_.capabilities.gsi_needs_lane)
		return;
	if (auto table = query_agent<SlToVlTable>(adapter_.firmware, number_, Attribute::sl_to_vl_table))
		lanes_.store(table->get(SlToVlTable::lanes));
}

u8 Port::lane_of(u8 service_level) const
{
	return SlToVlTable{}.set(SlToVlTable::lanes, lanes_.load()).lane_of(service_level);
}

u8 Port::encode_rate(Rate rate) const
{
	return adapter_.chip.paths.encode_rate(rate, link_rate_.load());
}

Rate Port::decode_rate(u8 code) const
{
	return adapter_.chip.paths.decode_rate(code, link_rate_.load());
}

InterfaceState Port::interface()
{
	const auto held = interface_lock_.hold();
	return interface_;
}

void Port::report(const InterfaceState &state)
{
	bool has_changed = false;
	{
		const auto held = interface_lock_.hold();
		has_changed = std::exchange(interface_, state) != state;
	}
	announce(PortEvent::interface_changed, has_changed);
}

void Port::on_event(const Eqe &event)
{
	if (event.get(Eqe::type) == hw::EventType::port_management)
		on_management_event(event);
	else
		announce(event.get(Eqe::port_change) == hw::PortChange::active ? PortEvent::active
									       : PortEvent::down);
}

void Port::on_management_event(const Eqe &event)
{
	switch (event.get(Eqe::port_management)) {
	case hw::PortManagement::port_info:
		announce(PortEvent::new_lid, event.get(Eqe::lid_changed));
		announce(PortEvent::new_gids, event.get(Eqe::gid_prefix_changed));
		announce(PortEvent::clients_must_register, event.get(Eqe::client_reregister));
		break;
	case hw::PortManagement::pkeys:
		announce(PortEvent::new_pkeys);
		break;
	case hw::PortManagement::guids:
		announce(PortEvent::new_gids);
		break;
	case hw::PortManagement::sl_to_vl:
		lanes_.store(event.get(Eqe::lanes));
		break;
	}
}

void Port::announce(PortEvent event, bool happened)
{
	if (!happened)
		return;
	const auto held = listeners_lock_.hold();
	listeners_.each([&](PortListener &listener) { listener.on_port_event(number_, event); });
}

} // namespace ridge::inline core
