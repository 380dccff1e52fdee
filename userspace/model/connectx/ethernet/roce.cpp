// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/ethernet/roce.hpp"

#include <algorithm>

namespace ridge::model::connectx {
namespace {

using eth::MacEntry;
using eth::TypedGid;
using eth::VlanEntry;
using roce::Version;
using Limits = eth::DeviceLimits;

// A guest under emulation can be this slow to answer, and be well.
constexpr Duration timeout_among_strangers = 2s;

template <class Entry> Entry entry_at(const std::vector<Entry> &table, std::size_t index)
{
	return index < table.size() ? table[index] : Entry{};
}

Mac mac_at(const EthernetPort &port, u8 index)
{
	const MacEntry entry = entry_at(port.settings.macs, index);
	return entry.get(MacEntry::valid) ? entry.get(MacEntry::mac) : 0;
}

bool has_mac(const EthernetPort &port, Mac mac)
{
	return std::ranges::any_of(port.settings.macs, [&](const MacEntry &entry) {
		return entry.get(MacEntry::valid) && entry.get(MacEntry::mac) == mac;
	});
}

bool is_connected(Service service)
{
	return service != Service::ud && service != Service::mlx;
}

} // namespace

void Roce::require_v2(const char *what) const
{
	if (!card_.spec.limits.get(Limits::roce_v2))
		refuse(Rule::roce_v2, Status::bad_parameter, "%s needs RoCE v2, which this card lacks", what);
}

void Roce::reset()
{
	udp_port_ = 0;
	merges_ports_ = false;
	cables_ = {1, 2};
}

void Roce::map_ports(const eth::PortMap &map)
{
	const u32 first = map.get(eth::PortMap::first), second = map.get(eth::PortMap::second);
	if (first < 1 || first > second || second > ports_.size())
		refuse(Status::bad_parameter, "the ports cannot be mapped to %u and %u", first, second);
	cables_ = {static_cast<u8>(first), static_cast<u8>(second)};
}

void Roce::configure(const eth::RoceConfig &config)
{
	if (config.get(eth::RoceConfig::change_port_check))
		merges_ports_ = config.get(eth::RoceConfig::skips_port_check);
	if (!config.get(eth::RoceConfig::change_udp_port))
		return;
	require_v2("a UDP port");
	udp_port_ = config.get(eth::RoceConfig::udp_port);
}

void Roce::set_mode(EthernetPort &port, u32 mode) const
{
	require_v2("a port's RoCE mode");
	port.settings.speaks_v2 = mode == eth::GeneralSettings::both_roce_versions;
}

void Roce::set_gids(EthernetPort &port, Command &command, bool are_typed) const
{
	if (!card_.spec.limits.get(Limits::roce))
		refuse(Status::bad_parameter, "this card has no RoCE");
	if (!are_typed) {
		port.settings.gids.clear();
		for (const Gid &gid : command.read_list<Gid>(eth::address_table_size))
			port.settings.gids.push_back(TypedGid{}.set(TypedGid::gid, gid));
		return;
	}

	require_v2("a table of typed GIDs");
	const auto gids = command.read_list<TypedGid>(eth::address_table_size);
	for (const TypedGid &entry : gids)
		if (const Gid gid = entry.get(TypedGid::gid);
		    gid != Gid{} && entry.get(TypedGid::version) == Version::v2 &&
		    entry.get(TypedGid::is_ipv6) == roce::is_ipv4(gid))
			refuse(Rule::roce_v2, Status::bad_parameter, "a GID has the wrong version of IP");
	port.settings.gids = gids;
}

void Roce::check_ready(QpNumber qp, const QpAttributes &attributes) const
{
	const EthernetPort &port = ports_.at(attributes.path.port - 1);
	if (attributes.roce.version != Version::v1)
		require_v2("a QP's version");
	if (attributes.service == Service::mlx)
		return;
	if (attributes.roce.is_ethernet != port.is_ethernet())
		refuse(Rule::link_type, Status::bad_parameter, "QP %#x is for %s, and port %u is not",
		       raw(qp), attributes.roce.is_ethernet ? "Ethernet" : "InfiniBand", port.number());
	if (!port.is_ethernet())
		return;
	if (!card_.spec.limits.get(Limits::roce))
		refuse(Status::bad_parameter, "this card has no RoCE");
	if (attributes.alternate.path.dlid != 0 || attributes.alternate.path.global)
		refuse(Rule::link_type, Status::bad_parameter, "QP %#x has an alternate path on Ethernet",
		       raw(qp));
	check_indices(qp, attributes);
}

void Roce::check_indices(QpNumber qp, const QpAttributes &attributes) const
{
	const EthernetPort &port = ports_.at(attributes.path.port - 1);
	const RoceSettings &given = attributes.roce;
	if (mac_at(port, given.mac_index) == 0)
		refuse(Rule::path_indices, Status::bad_parameter, "QP %#x: there is no MAC at index %u",
		       raw(qp), given.mac_index);
	if (given.vlan_index && !entry_at(port.settings.vlans, *given.vlan_index).get(VlanEntry::valid))
		refuse(Rule::path_indices, Status::bad_parameter, "QP %#x: there is no VLAN at index %u",
		       raw(qp), *given.vlan_index);

	// An address may vanish while a driver is connecting by it.
	const TypedGid source = entry_at(port.settings.gids, attributes.path.gid_index);
	if (is_connected(attributes.service) &&
	    (source.get(TypedGid::gid) == Gid{} || source.get(TypedGid::version) != given.version))
		card_.monitor.lapse(Rule::path_indices, "QP %#x: there is no GID of its version at index %u",
				    raw(qp), attributes.path.gid_index);
}

// A datagram's version is its GID's (inferred).
void Roce::address(Packet &packet, const Path &path, const QpAttributes &sender) const
{
	const EthernetPort &exit = ports_.at(path.port - 1);
	const TypedGid source = entry_at(exit.settings.gids, path.gid_index);
	Envelope &envelope =
		packet.envelope.emplace(Envelope{.source = mac_at(exit, sender.roce.mac_index),
						 .destination = path.destination_mac,
						 .version = source.get(TypedGid::version),
						 .udp_source_port = sender.roce.udp_source_port});
	const bool is_usable = !is_connected(sender.service) || envelope.version == sender.roce.version;
	packet.grh.set(ib::Grh::sgid, is_usable ? source.get(TypedGid::gid) : Gid{});

	if (path.tag)
		envelope.tag = {ethernet::Tag::customer, *path.tag};
	if (const auto index = sender.roce.vlan_index)
		envelope.tag = {ethernet::Tag::customer,
				roce::tag_of(entry_at(exit.settings.vlans, *index).get(VlanEntry::vlan),
					     path.service_level >> eth::priority_shift)};
}

void Roce::send(u8 port, const Packet &packet, bool force_loopback)
{
	if (packet.envelope->source == 0 || packet.grh.get(ib::Grh::sgid) == Gid{})
		++without_source_;
	else
		transmit(cable_of(port), frame_of(packet), packet.envelope->destination, force_loopback);
}

bool Roce::send_prebuilt(QpNumber qp, u8 port, Version version, const SendRequest &request, Frame frame)
{
	const auto parts = RoceParts::find(frame);
	if (!parts || parts->end != frame.size() || parts->version != version || request.solicited) {
		card_.monitor.broken(Rule::raw_icrc, "QP %#x puts the ICRC of RoCE v%u on a frame that %s",
				     raw(qp), version == Version::v2 ? 2 : 1,
				     request.solicited ? "declines it" : "is not of that version");
		return false;
	}
	put_icrc(frame, *parts);
	transmit(cable_of(port), std::move(frame), request.loopback_mac, request.force_loopback);
	return true;
}

void Roce::transmit(EthernetPort &exit, Frame frame, Mac loopback_mac, bool force_loopback)
{
	ethernet::pad(frame);
	if (!exit.admit_outgoing(frame.size()))
		return;
	const bool stays = force_loopback || has_mac(exit, loopback_mac);
	card_.network.report(frame);
	if (!stays)
		exit.send(frame);
	if (stays || ethernet::is_multicast(loopback_mac)) {
		exit.count_loopback(frame);
		take(exit, frame, true);
	}
}

bool Roce::is_for(const EthernetPort &arrival, const Packet &packet) const
{
	const Gid wanted = packet.grh.get(ib::Grh::dgid);
	if (ethernet::is_multicast(packet.envelope->destination))
		return !card_.host.multicast_members(arrival.number(), wanted).empty();
	return wanted != Gid{} && has_mac(arrival, packet.envelope->destination) &&
	       std::ranges::any_of(arrival.settings.gids, [&](const TypedGid &entry) {
		       return entry.get(TypedGid::gid) == wanted &&
			      entry.get(TypedGid::version) == packet.envelope->version;
	       });
}

bool Roce::take(EthernetPort &arrival, const Frame &frame, bool is_echo)
{
	const auto parts = card_.spec.limits.get(Limits::roce) ? RoceParts::find(frame) : std::nullopt;
	const bool is_v2 = parts && parts->version == Version::v2;
	if (!parts ||
	    (is_v2 && (!arrival.settings.speaks_v2 || udp_port_ == 0 || parts->udp_port != udp_port_)))
		return false;
	auto packet = packet_in(frame, *parts);
	if (!packet || !is_for(arrival, *packet))
		return false;

	if (!has_right_icrc(frame, *parts)) {
		++bad_icrcs_;
		return true;
	}
	++(is_v2 ? v2_received_ : v1_received_);
	packet->envelope->is_echo = is_echo;
	// Under a bond Linux has only the first port's QP1.
	card_.adapter.receive(merges_ports_ ? 1 : arrival.number(), std::move(*packet));
	return true;
}

std::string Roce::why_lost(u8 port, const Packet &packet) const
{
	const EthernetPort &exit = cable_of(port);
	if (!exit.is_running())
		return formatted("the interface of its own port %u is down", port);
	if (packet.grh.get(ib::Grh::sgid) == Gid{})
		return "its own address has gone";
	if (exit.speed() == 0)
		return formatted("its own port %u has no link", port);
	return {};
}

Duration Roce::least_timeout() const
{
	return card_.network.has_strangers() ? timeout_among_strangers : Duration{};
}

} // namespace ridge::model::connectx
