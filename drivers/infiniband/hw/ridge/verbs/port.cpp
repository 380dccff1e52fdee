// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/port.hpp"

#include "firmware/agents.hpp"

namespace ridge::verbs {

using hw::Eqe;
using hw::ib::Attribute;
using hw::ib::Mad;
using hw::ib::PortInfo;
using hw::ib::SlToVlTable;

Port::Port(ib_device &device, Adapter &adapter, PortNumber number)
	: device_(device), adapter_(adapter), number_(number), traps_(device, adapter.firmware, number)
{
}

// Without the table, QP1 uses lane 0 until a subnet manager sets one.
void Port::start()
{
	if (!adapter_.capabilities.gsi_needs_lane)
		return;
	if (auto table = query_agent<SlToVlTable>(adapter_.firmware, number_, Attribute::sl_to_vl_table))
		lanes_.store(table->get(SlToVlTable::lanes));
}

// The firmware still counts the port as open if it refused to close it.
Port::~Port()
{
	if (is_open_)
		take_back(Link{});
}

Status Port::listen()
{
	if (!subscription_)
		subscription_ = TRY(adapter_.events.subscribe(
			{Subject::port, number_, adapter_.interrupts().sources()}, *this));
	return {};
}

// The card's other port is still of use if this one stays down.
Port::Opened Port::open()
{
	if (!is_open_ && !adapter_.chip.open_port(number_)) {
		dev_warn(adapter_.pci.log(), "port %u stays down, since the firmware does not open it\n",
			 number_);
		return {};
	}
	is_open_ = true;
	return {*this, {}};
}

// An open port reaches no memory by itself, so a refusal is no reason to fence the card.
void Port::take_back(Link)
{
	is_open_ = !adapter_.firmware.run(command::ClosePort{number_});
}

Status Port::query(ib_port_attr &attributes)
{
	const PortInfo info = TRY(query_port_info(adapter_.firmware, number_));
	attributes.state = static_cast<ib_port_state>(info.get(PortInfo::state));
	attributes.phys_state = raw(info.get(PortInfo::physical_state));
	attributes.lid = info.get(PortInfo::lid);
	attributes.lmc = info.get(PortInfo::lmc);
	attributes.sm_lid = info.get(PortInfo::sm_lid);
	attributes.sm_sl = info.get(PortInfo::sm_sl);
	attributes.port_cap_flags = info.get(PortInfo::capability_mask);
	attributes.bad_pkey_cntr = info.get(PortInfo::pkey_violations);
	attributes.qkey_viol_cntr = info.get(PortInfo::qkey_violations);
	attributes.max_mtu = static_cast<ib_mtu>(info.get(PortInfo::mtu_capability));
	attributes.active_mtu = static_cast<ib_mtu>(info.get(PortInfo::neighbor_mtu));
	attributes.max_vl_num = info.get(PortInfo::vl_capability);
	attributes.subnet_timeout = info.get(PortInfo::subnet_timeout);
	attributes.init_type_reply = info.get(PortInfo::init_type_reply);
	attributes.active_width = info.get(PortInfo::width_active);
	attributes.active_speed = TRY(speed_of(info));
	attributes.max_msg_sz = adapter_.capabilities.max_message_size;
	attributes.gid_tbl_len = static_cast<int>(capabilities().gids);
	attributes.pkey_tbl_len = capabilities().pkeys;

	const int lanes = ib_width_enum_to_int(static_cast<ib_port_width>(attributes.active_width));
	link_rate_.store(max(lanes, 1) * info.get(PortInfo::speed_active));
	return {};
}

Result<ib_port_speed> Port::speed_of(const PortInfo &info) const
{
	using hw::ib::MellanoxPortInfo;
	// The firmware's figure means nothing without a link.
	if (info.get(PortInfo::state) == hw::ib::PortState::down)
		return IB_SPEED_SDR;

	if (info.get(PortInfo::capability_mask) & IB_PORT_EXTENDED_SPEEDS_SUP) {
		if (info.get(PortInfo::extended_speed_active) == hw::ib::extended_speed::fdr)
			return IB_SPEED_FDR;
		if (info.get(PortInfo::extended_speed_active) == hw::ib::extended_speed::edr)
			return IB_SPEED_EDR;
	}

	const auto speed = static_cast<ib_port_speed>(info.get(PortInfo::speed_active));
	if (speed != IB_SPEED_QDR || !adapter_.capabilities.has_vendor_agents)
		return speed;
	// Firmware that does not know this attribute has no FDR10.
	auto vendor = query_agent<MellanoxPortInfo>(adapter_.firmware, number_, Attribute::mellanox_port_info,
						    number_);
	return vendor && vendor->get(MellanoxPortInfo::fdr10_active) ? IB_SPEED_FDR10 : IB_SPEED_QDR;
}

void Port::describe(ib_port_immutable &immutable) const
{
	immutable.gid_tbl_len = static_cast<int>(capabilities().gids);
	immutable.pkey_tbl_len = static_cast<int>(capabilities().pkeys);
	immutable.core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	immutable.max_mad_size = IB_MGMT_MAD_SIZE;
}

Result<ib_gid> Port::gid(int index) const
{
	using hw::ib::GuidBlock;
	constexpr u32 per_block = std::tuple_size_v<GuidBlock>;
	TRY(require(static_cast<u32>(index) < capabilities().gids, EINVAL, "port %u has no GID %d", number_,
		    index));
	const Be64 prefix{TRY(query_port_info(adapter_.firmware, number_)).get(PortInfo::gid_prefix)};
	const auto block = TRY(
		query_agent<GuidBlock>(adapter_.firmware, number_, Attribute::guid_info, index / per_block));
	return std::bit_cast<ib_gid>(std::array{prefix, block[index % per_block]});
}

Result<u16> Port::pkey(u16 index) const
{
	using hw::ib::PkeyBlock;
	constexpr u32 per_block = std::tuple_size_v<PkeyBlock>;
	TRY(require(index < capabilities().pkeys, EINVAL, "port %u has no P_Key %u", number_, index));
	const auto block = TRY(
		query_agent<PkeyBlock>(adapter_.firmware, number_, Attribute::pkey_table, index / per_block));
	return block[index % per_block].value();
}

Status Port::modify(int mask, const ib_port_modify &change)
{
	using hw::SetPort;
	TRY(require((mask & ~IB_PORT_RESET_QKEY_CNTR) == 0, EOPNOTSUPP, "a port cannot change by mask %#x",
		    mask));

	const auto held = capability_lock_.hold();
	const u32 current = TRY(query_port_info(adapter_.firmware, number_)).get(PortInfo::capability_mask);
	const auto settings = SetPort{}
				      .set(SetPort::capability_mask,
					   (current | change.set_port_cap_mask) & ~change.clr_port_cap_mask)
				      .set(SetPort::reset_qkey_violations, mask & IB_PORT_RESET_QKEY_CNTR);
	return adapter_.firmware.run(command::SetPort{number_}, settings);
}

u8 Port::encode_rate(u8 static_rate) const
{
	return adapter_.chip.encode_rate(static_cast<ib_rate>(static_rate), link_rate_.load());
}

u8 Port::decode_rate(u8 code) const
{
	return adapter_.chip.decode_rate(code, link_rate_.load());
}

u8 Port::lane_of(u8 service_level) const
{
	return SlToVlTable{}.set(SlToVlTable::lanes, lanes_.load()).lane_of(service_level);
}

// The query also refreshes the link's rate, which is settled by the time a subnet manager gets through.
// If it fails, the Set is taken for a change of LID.
u16 Port::lid_before(const Mad &set)
{
	ib_port_attr attributes{};
	if (!adapter_.capabilities.reports_port_changes && set.get(Mad::attribute) == Attribute::port_info)
		(void)query(attributes);
	return static_cast<u16>(attributes.lid);
}

void Port::note_set(const Mad &set, u16 previous_lid)
{
	const Attribute attribute = set.get(Mad::attribute);
	if (attribute == Attribute::sl_to_vl_table && adapter_.capabilities.gsi_needs_lane)
		lanes_.store(set.get(Mad::data<SlToVlTable>).get(SlToVlTable::lanes));
	if (adapter_.capabilities.reports_port_changes)
		return;

	announce(IB_EVENT_PKEY_CHANGE, attribute == Attribute::pkey_table);
	announce(IB_EVENT_GID_CHANGE, attribute == Attribute::guid_info);
	if (attribute == Attribute::port_info) {
		const PortInfo info = set.get(Mad::data<PortInfo>);
		announce(IB_EVENT_CLIENT_REREGISTER, info.get(PortInfo::client_reregister));
		announce(IB_EVENT_LID_CHANGE, info.get(PortInfo::lid) != previous_lid);
	}
}

void Port::on_event(const Eqe &event)
{
	if (event.get(Eqe::type) == hw::EventType::port_management)
		on_management_event(event);
	else
		announce(event.get(Eqe::port_change) == hw::PortChange::active ? IB_EVENT_PORT_ACTIVE
									       : IB_EVENT_PORT_ERR);
}

void Port::on_management_event(const Eqe &event)
{
	switch (event.get(Eqe::port_management)) {
	case hw::PortManagement::port_info:
		announce(IB_EVENT_LID_CHANGE, event.get(Eqe::lid_changed));
		announce(IB_EVENT_GID_CHANGE, event.get(Eqe::gid_prefix_changed));
		announce(IB_EVENT_CLIENT_REREGISTER, event.get(Eqe::client_reregister));
		break;
	case hw::PortManagement::pkeys:
		announce(IB_EVENT_PKEY_CHANGE);
		break;
	case hw::PortManagement::guids:
		announce(IB_EVENT_GID_CHANGE);
		break;
	case hw::PortManagement::sl_to_vl:
		lanes_.store(event.get(Eqe::lanes));
		break;
	}
}

void Port::announce(ib_event_type type, bool happened) const
{
	const ib_event event{.device = &device_, .element = {.port_num = number_}, .event = type};
	if (happened)
		ib_dispatch_event(&event);
}

} // namespace ridge::verbs
