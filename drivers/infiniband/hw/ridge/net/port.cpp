// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/port.hpp"

#include "ridge/hw/connectx/ethernet/steering.hpp"

namespace ridge::net {
namespace {

using eth::GeneralSettings;
using eth::RegisterAccess;
using eth::StatisticsModifier;
using eth::WakeOnLan;
using hw::Opcode;

struct DefaultGroup {
	hw::GroupHeader header;
	hw::GroupMember member;
};

using InitPort = Command<Opcode::init_port, PortNumber>;
using QueryPort = Command<Opcode::query_port, PortNumber, Nothing, cx::PortLimits>;
using SetEthernetPort = Command<Opcode::set_port, eth::SetPortModifier, Bytes>;
using SetBeacon = Command<Opcode::set_port, PortNumber, eth::Beacon>;
using SetMcastFltr = Command<Opcode::set_mcast_fltr, PortNumber, u64>;
using SetVlanFltr = Command<Opcode::set_vlan_fltr, PortNumber, eth::VlanFilter>;
using WriteDefaultGroup = Command<Opcode::write_mgm, eth::DefaultGroupModifier, DefaultGroup>;
using AccessReg = Command<Opcode::access_reg, Nothing, RegisterAccess, RegisterAccess>;
using QueryIdentity = Command<Opcode::mod_stat_cfg, u32, Nothing, cx::PortIdentity>;
using ReadWaking = Command<Opcode::mod_stat_cfg, WakeOnLan, Nothing, u64>;
using WriteWaking = Command<Opcode::mod_stat_cfg, WakeOnLan, u64>;
using HealthCheck = Command<Opcode::health_check>;
template <class Output>
using DumpEthStats = Command<Opcode::dump_eth_stats, StatisticsModifier, Nothing, Output>;

constexpr u64 wakes_by_magic = WakeOnLan::enabled | WakeOnLan::by_magic_packet;

u32 megabits_of(eth::SpeedCode code)
{
	using enum eth::SpeedCode;
	switch (static_cast<eth::SpeedCode>(raw(code) & eth::PortLimits::speed_code_mask)) {
	case mbe_100:
		return 100;
	case gbe_1:
		return 1000;
	case xaui_10g:
	case xfi_10g:
		return 10'000;
	case gbe_20:
		return 20'000;
	case gbe_40:
		return 40'000;
	case gbe_56:
		return 56'000;
	default:
		return 0;
	}
}

WakeOnLan waking_of(PortNumber port)
{
	return WakeOnLan{}.set(WakeOnLan::mode, WakeOnLan::wake_on_lan_mode).set(WakeOnLan::port, port);
}

// Strict classes are served from the highest down, before those that share.
eth::ClassSchedule schedule_of(const Classes &classes, u32 index, u32 &strict_above)
{
	using Schedule = eth::ClassSchedule;
	constexpr u32 all = 100, per_gigabit = 10;
	const u8 kind = classes.sharing.tc_tsa[index];
	const u32 limit = classes.limits[index];
	const bool is_fine = limit > 0 && limit <= Schedule::highest_limit;
	return Schedule{}
		.set(Schedule::group, kind == IEEE_8021QAZ_TSA_ETS	? Schedule::shared_group
				      : kind == IEEE_8021QAZ_TSA_STRICT ? strict_above++
									: 0)
		.set(Schedule::percentage,
		     kind == IEEE_8021QAZ_TSA_ETS ? max(classes.sharing.tc_tx_bw[index], 1) : all)
		.set(Schedule::unit, is_fine ? Schedule::in_100_megabits : Schedule::in_gigabits)
		.set(Schedule::limit, is_fine	  ? limit
				      : limit > 0 ? limit / per_gigabit
						  : Schedule::highest_limit);
}

} // namespace

template <class Input> Status EthernetPort::set(eth::PortSetting setting, const Input &input)
{
	using Modifier = eth::SetPortModifier;
	const auto subject = Modifier{}.set(Modifier::setting, setting).set(Modifier::port, number_);
	return adapter_.firmware.run(SetEthernetPort{subject, raw(eth::PortForm::ethernet)}, bytes_of(input));
}

Status EthernetPort::configure(u32 mtu, Pause pause)
{
	const bool has_v2 = adapter_.capabilities.ethernet.has_roce_v2;
	return set(eth::PortSetting::general,
		   GeneralSettings{}
			   .set(GeneralSettings::change_roce_mode, has_v2)
			   .set(GeneralSettings::roce_mode, has_v2 ? GeneralSettings::both_roce_versions : 0)
			   .set(GeneralSettings::send_pause_priorities, pause.priorities)
			   .set(GeneralSettings::receive_pause_priorities, pause.priorities)
			   .set(GeneralSettings::change_frame_size, true)
			   .set(GeneralSettings::frame_size, frame_size_of(mtu))
			   .set(GeneralSettings::change_send_pause, true)
			   .set(GeneralSettings::send_pause, pause.sends)
			   .set(GeneralSettings::change_receive_pause, true)
			   .set(GeneralSettings::receive_pause, pause.obeys));
}

Status EthernetPort::open()
{
	TRY(adapter_.firmware.run(InitPort{number_}));
	is_open_ = true;
	return {};
}

// An open port reaches no memory by itself, so a refusal is no reason to fence the card.
void EthernetPort::close()
{
	if (is_open_)
		is_open_ = !adapter_.firmware.run(command::ClosePort{number_});
}

Status EthernetPort::ignore_fcs(bool ignores)
{
	return set(eth::PortSetting::general, GeneralSettings{}
						      .set(GeneralSettings::change_ignore_fcs, true)
						      .set(GeneralSettings::ignore_fcs, ignores));
}

Status EthernetPort::allow_stacked_tags(bool allows)
{
	return set(eth::PortSetting::general, GeneralSettings{}
						      .set(GeneralSettings::change_stacked_tags, true)
						      .set(GeneralSettings::stacked_tags, allows));
}

void EthernetPort::announce_mtu(u32 mtu)
{
	(void)set(eth::PortSetting::general, GeneralSettings{}
						     .set(GeneralSettings::change_user_mtu, true)
						     .set(GeneralSettings::user_mtu, mtu));
}

void EthernetPort::announce_mac(Mac mac)
{
	if (adapter_.capabilities.ethernet.takes_user_mac)
		(void)set(eth::PortSetting::general, GeneralSettings{}
							     .set(GeneralSettings::change_user_mac, true)
							     .set(GeneralSettings::user_mac, mac));
}

Status EthernetPort::set_classes(const Classes &classes)
{
	u32 all = 0, strict_above = 0;
	for (const u8 index : classes.sharing.prio_tc)
		all = all << eth::TrafficClasses::bits_per_class | index;
	std::array<eth::ClassSchedule, eth::priorities> schedules{};
	for (u32 index = schedules.size(); index-- > 0;)
		schedules[index] = schedule_of(classes, index, strict_above);

	TRY(set(eth::PortSetting::traffic_classes, eth::TrafficClasses{}.set(eth::TrafficClasses::all, all)));
	return set(eth::PortSetting::scheduler, schedules);
}

Status EthernetPort::parse_vxlan(bool parses)
{
	using Settings = eth::VxlanSettings;
	return set(eth::PortSetting::vxlan, Settings{}
						    .set(Settings::change_parsing, true)
						    .set(Settings::parses, parses)
						    .set(Settings::change_steering, true)
						    .set(Settings::steers_by_outer_mac, true));
}

Status EthernetPort::set_default_qp(bool for_unicast, std::optional<QpNumber> qp)
{
	using Modifier = eth::DefaultGroupModifier;
	DefaultGroup group{};
	group.header.set(hw::GroupHeader::protocol, hw::GroupHeader::ethernet)
		.set(hw::GroupHeader::member_count, qp.has_value());
	group.member.set(hw::GroupMember::qp, qp.value_or(QpNumber{}));
	const auto subject = Modifier{}.set(Modifier::port, number_).set(Modifier::unicast, for_unicast);
	return adapter_.firmware.run(WriteDefaultGroup{subject, Modifier::opcode_modifier}, group);
}

// The card adds a MAC's index to the base, and the port's one MAC has index 0.
Status EthernetPort::set_only_qp(QpNumber qp, bool is_promiscuous)
{
	using eth::ReceiveQps;
	return set(eth::PortSetting::receive_qps,
		   ReceiveQps{}
			   .set(ReceiveQps::base_qp, qp)
			   .set(ReceiveQps::log_macs, log2_up(eth::address_table_size))
			   .set(ReceiveQps::unknown_vlan_index, ReceiveQps::unknown_vlan)
			   .set(ReceiveQps::promiscuous, is_promiscuous)
			   .set(ReceiveQps::promiscuous_qp, qp)
			   .set(ReceiveQps::multicast_mode, ReceiveQps::multicast_by_default)
			   .set(ReceiveQps::multicast_qp, qp));
}

Status EthernetPort::filter_multicast(eth::MulticastFilter action, u64 input)
{
	return adapter_.firmware.run(SetMcastFltr{number_, raw(action)}, input);
}

Status EthernetPort::filter_vlans(const eth::VlanFilter &filter)
{
	return adapter_.firmware.run(SetVlanFltr{number_}, filter);
}

Result<Link> EthernetPort::link()
{
	using Limits = eth::PortLimits;
	cx::PortLimits answer;
	TRY(adapter_.firmware.read(QueryPort{number_}, answer));
	return Link{.is_up = answer.get(Limits::link_up),
		    .negotiates = answer.get(Limits::negotiates),
		    .has_negotiated = answer.get(Limits::negotiated),
		    .megabits = answer.get(Limits::link_up) ? megabits_of(answer.get(Limits::speed)) : 0,
		    .transceiver = static_cast<u8>(answer.get(Limits::transceiver))};
}

Result<eth::Ptys> EthernetPort::access(RegisterAccess::Method method, const eth::Ptys &ptys)
{
	auto access = RegisterAccess{}
			      .set(RegisterAccess::first_type, RegisterAccess::operation_record)
			      .set(RegisterAccess::first_length, RegisterAccess::operation_dwords)
			      .set(RegisterAccess::id, eth::Ptys::id)
			      .set(RegisterAccess::method, method)
			      .set(RegisterAccess::operation_class, RegisterAccess::register_class)
			      .set(RegisterAccess::second_type, RegisterAccess::register_record)
			      .set(RegisterAccess::length, sizeof(ptys) / sizeof(u32) + 1)
			      .set(RegisterAccess::ptys, ptys);
	TRY(adapter_.firmware.read(AccessReg{}, access, access));
	TRY(require(access.get(RegisterAccess::status) == 0, EIO));
	return access.get(RegisterAccess::ptys);
}

Result<eth::Ptys> EthernetPort::link_modes()
{
	using eth::Ptys;
	return access(RegisterAccess::Method::query,
		      Ptys{}.set(Ptys::port, number_).set(Ptys::ethernet, true));
}

Status EthernetPort::set_link_modes(const eth::Ptys &modes)
{
	TRY(access(RegisterAccess::Method::write, modes));
	return {};
}

Result<u64> EthernetPort::identity()
{
	using Identity = cx::PortIdentity;
	Identity answer;
	const u32 subject = u32{number_} << Identity::port_shift;
	TRY(adapter_.firmware.read(QueryIdentity{subject, Identity::opcode_modifier}, answer));
	return u64{answer.get(Identity::guid_high)} << 32 | answer.get(Identity::guid_low);
}

Status EthernetPort::read_statistics(eth::PortStatistics &statistics)
{
	using Modifier = StatisticsModifier;
	const auto subject = Modifier{}.set(Modifier::port, number_);
	return adapter_.firmware.read(DumpEthStats<eth::PortStatistics>{subject}, statistics);
}

Status EthernetPort::read_statistics(eth::PauseStatistics &statistics)
{
	using Modifier = StatisticsModifier;
	TRY(require(adapter_.capabilities.ethernet.counts_pauses, EOPNOTSUPP));
	const auto subject = Modifier{}.set(Modifier::port, number_).set(Modifier::pause, true);
	return adapter_.firmware.read(DumpEthStats<eth::PauseStatistics>{subject}, statistics);
}

Result<Traffic> EthernetPort::read_traffic()
{
	TRY(require(adapter_.capabilities.ethernet.counts_by_qp, EOPNOTSUPP));
	return adapter_.chip.ethernet->read_counters(number_ - 1, false);
}

Status EthernetPort::read_module(const ModuleAddress &address, std::span<u8> bytes)
{
	using eth::ModuleMad;
	using hw::ib::Mad;
	Mad mad = hw::ib::query(hw::ib::ManagementClass::subnet,
				hw::ib::Attribute{ModuleMad::module_attribute}, 0);
	mad = std::bit_cast<Mad>(std::bit_cast<ModuleMad>(mad)
					 .set(ModuleMad::i2c_address, address.i2c_address)
					 .set(ModuleMad::page, address.page)
					 .set(ModuleMad::offset, address.offset)
					 .set(ModuleMad::size, bytes.size()));
	TRY(pass_to_agent(adapter_.firmware, adapter_.capabilities, {number_}, mad, mad));

	const auto answer = std::bit_cast<ModuleMad>(mad);
	TRY(require(answer.get(ModuleMad::error) != eth::ModuleError::bad_i2c_address, ENXIO));
	TRY(require(answer.get(ModuleMad::status) == 0, EIO));
	__builtin_memcpy(bytes.data(), answer.get(ModuleMad::data).data(), bytes.size());
	return {};
}

Status EthernetPort::blink(bool blinks)
{
	using eth::Beacon;
	return adapter_.firmware.run(SetBeacon{number_, raw(eth::PortForm::beacon)},
				     Beacon{}.set(Beacon::duration, blinks ? Beacon::duration.max : 0));
}

Result<bool> EthernetPort::wakes()
{
	const u64 setting = TRY(adapter_.firmware.run(ReadWaking{waking_of(number_), WakeOnLan::read}));
	return (setting & wakes_by_magic) == wakes_by_magic;
}

Status EthernetPort::set_waking(bool wakes)
{
	const u64 setting = TRY(adapter_.firmware.run(ReadWaking{waking_of(number_), WakeOnLan::read}));
	return adapter_.firmware.run(WriteWaking{waking_of(number_), WakeOnLan::write},
				     (setting & ~wakes_by_magic) | (wakes ? wakes_by_magic : 0) |
					     WakeOnLan::change);
}

Status EthernetPort::check_registers()
{
	return adapter_.firmware.run(HealthCheck{});
}

} // namespace ridge::net
