// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/ethernet/steering.hpp"

#include <algorithm>

namespace ridge::model::connectx {

namespace {

using eth::GroupKey;
using eth::MacEntry;
using eth::ReceiveQps;
using ethernet::Mac;
using Members = std::vector<MulticastMember>;

const char *name_of(Steering::Mode mode)
{
	constexpr std::array names{"A0", "B0", "device-managed"};
	return names[raw(mode)];
}

Gid key_for(u8 port, Mac mac)
{
	return std::bit_cast<Gid>(GroupKey{}
					  .set(GroupKey::port, port)
					  .set(GroupKey::unicast, !ethernet::is_multicast(mac))
					  .set(GroupKey::mac, mac));
}

} // namespace

Steering::Mode Steering::mode_in(const hw::InitHca &request, const hw::DeviceLimits &limits)
{
	const bool managed = request.get(eth::InitHca::managed_steering);
	const bool b0 = !managed && request.get(eth::InitHca::unicast_steering);
	if ((managed && !limits.get(eth::DeviceLimits::managed_steering)) ||
	    (b0 && !limits.get(eth::DeviceLimits::unicast_steering)))
		refuse(Rule::steering_mode, Status::bad_parameter, "this card has no %s steering",
		       name_of(managed ? Mode::managed : Mode::b0));
	if (managed)
		return Mode::managed;
	return b0 ? Mode::b0 : Mode::a0;
}

Steering::Steering(Mode mode, const Hca &hca, u8 ports, const hw::DeviceLimits &limits)
	: mode_(mode), groups_(hca.groups), ports_(ports), rules_(ports, hca.layout.groups.entries, limits)
{
}

void Steering::require_mode(Mode needed, const char *what) const
{
	if (mode_ != needed)
		refuse(Rule::steering_mode, Status::bad_parameter,
		       "%s needs %s steering, and INIT_HCA chose %s", what, name_of(needed), name_of(mode_));
}

void Steering::set_macs(u8 port, const std::vector<MacEntry> &macs)
{
	ports_.at(port - 1).macs = macs;
}

void Steering::set_receive_qps(u8 port, Command &command)
{
	require_mode(Mode::a0, "a base QP");
	ports_.at(port - 1).receive_qps = command.read_mailbox<ReceiveQps>();
}

void Steering::filter_multicast(u8 port, const Command &command)
{
	constexpr std::size_t most_addresses = 1 << 16; // the model's own limit
	PortTables &tables = ports_.at(port - 1);
	const auto action = static_cast<eth::MulticastFilter>(command.opcode_modifier());
	if (action == eth::MulticastFilter::enable || action == eth::MulticastFilter::disable) {
		tables.filters_multicast = action == eth::MulticastFilter::enable;
		return;
	}
	if (action != eth::MulticastFilter::add)
		refuse(Status::bad_parameter, "modifier %u is not modelled", command.opcode_modifier());
	if (command.input() & eth::clear_multicast_filter)
		tables.multicast_filter.clear();
	if (tables.multicast_filter.size() >= most_addresses)
		refuse(Status::exceeds_limit, "the filter is full");
	tables.multicast_filter.insert(command.input() & ethernet::broadcast);
}

void Steering::check_group_command(Command &command) const
{
	if (mode_ == Mode::managed)
		refuse(Rule::steering_mode, Status::bad_parameter,
		       "with device-managed steering there is no multicast table");
	if (command.opcode() == Opcode::mgid_hash && command.opcode_modifier() == GroupKey::protocol)
		require_mode(Mode::b0, "an Ethernet entry");
}

void Steering::set_default_group(u8 port, Command &command)
{
	require_mode(Mode::b0, "a default entry");
	PortTables &tables = ports_.at(port - 1);
	(command.modifier(eth::DefaultGroupModifier::unicast) ? tables.unicast_default
							      : tables.multicast_default) =
		groups_.members_given(command);
}

FlowRules &Steering::rules()
{
	require_mode(Mode::managed, "a rule");
	return rules_;
}

Members Steering::by_address_table(u8 port, Mac mac) const
{
	const PortTables &tables = ports_.at(port - 1);
	if (!tables.receive_qps)
		return {};
	const ReceiveQps &qps = *tables.receive_qps;
	if (ethernet::is_multicast(mac)) {
		const bool passes = !tables.filters_multicast || tables.multicast_filter.contains(mac);
		return passes && qps.get(ReceiveQps::multicast_mode)
			       ? Members{{qps.get(ReceiveQps::multicast_qp)}}
			       : Members{};
	}

	const auto entry = std::ranges::find_if(tables.macs, [&](const MacEntry &one) {
		return one.get(MacEntry::valid) && one.get(MacEntry::mac) == mac;
	});
	const u32 index = entry - tables.macs.begin();
	if (entry == tables.macs.end() ||
	    static_cast<u32>(std::bit_width(index)) > qps.get(ReceiveQps::log_macs))
		return {};
	return {{QpNumber{raw(qps.get(ReceiveQps::base_qp)) + index}}};
}

Members Steering::subscribers(u8 port, const ethernet::Frame &frame, bool is_tunnelled) const
{
	const Mac mac = ethernet::destination_of(frame);
	if (mode_ == Mode::managed)
		return rules_.matching(port, frame, is_tunnelled);
	return mode_ == Mode::b0 ? groups_.members(key_for(port, mac), GroupKey::protocol)
				 : by_address_table(port, mac);
}

Members Steering::bystanders(u8 port, bool for_multicast) const
{
	const PortTables &tables = ports_.at(port - 1);
	if (mode_ == Mode::managed)
		return rules_.defaults(port, for_multicast);
	if (mode_ == Mode::b0)
		return for_multicast ? tables.multicast_default : tables.unicast_default;
	if (for_multicast || !tables.receive_qps || !tables.receive_qps->get(ReceiveQps::promiscuous))
		return {};
	return {{tables.receive_qps->get(ReceiveQps::promiscuous_qp)}};
}

Members Steering::receivers(u8 port, const ethernet::Frame &frame, bool is_tunnelled) const
{
	Members members = subscribers(port, frame, is_tunnelled);
	if (members.empty())
		members = bystanders(port, ethernet::is_multicast(ethernet::destination_of(frame)));
	std::ranges::copy(rules_.copying(port, frame, false), std::back_inserter(members));
	std::set<QpNumber> seen;
	std::erase_if(members, [&](const MulticastMember &member) { return !seen.insert(member.qp).second; });
	return members;
}

bool Steering::is_local(u8 port, Mac mac) const
{
	const Be64 address{mac << 16};
	const auto bytes = bytes_of(address);
	return mac != 0 && !ethernet::is_multicast(mac) &&
	       !subscribers(port, {bytes.begin(), bytes.end()}).empty();
}

bool Steering::names(QpNumber qp) const
{
	return rules_.names(qp) || groups_.has_member(qp);
}

} // namespace ridge::model::connectx
