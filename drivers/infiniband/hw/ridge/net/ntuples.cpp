// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/ntuples.hpp"

namespace ridge::net {

namespace {

u16 host(__be16 value)
{
	return Be16::from_stored(raw(value)).value();
}

u32 host(__be32 value)
{
	return Be32::from_stored(raw(value)).value();
}

// The card compares a field whole, or not at all.
template <class Stored> Result<Masked<u32>> field(Stored value, Stored mask)
{
	TRY(require(host(mask) == 0 || host(mask) == static_cast<decltype(host(mask))>(~0U), EINVAL,
		    "a filter's mask is all ones or all zeroes"));
	return Masked<u32>{host(value), host(mask)};
}

Result<EndsPattern> addresses_of(const auto &value, const auto &mask)
{
	TRY(require(mask.tos == 0, EINVAL, "the card cannot filter by type of service"));
	return EndsPattern{TRY(field(value.ip4src, mask.ip4src)), TRY(field(value.ip4dst, mask.ip4dst))};
}

Status read_ethernet(const ethhdr &value, const ethhdr &mask, LinkPattern &link)
{
	TRY(require(mac_at(mask.h_dest) == broadcast && mac_at(mask.h_source) == 0, EINVAL,
		    "an Ethernet filter has a whole destination, and no source"));
	link.destination.value = mac_at(value.h_dest);
	if (TRY(field(value.h_proto, mask.h_proto)).mask)
		link.type = host(value.h_proto);
	return {};
}

Status read_headers(const ethtool_rx_flow_spec &spec, Flow &flow)
{
	const ethtool_flow_union &value = spec.h_u, &mask = spec.m_u;
	switch (const u32 type = spec.flow_type & ~(FLOW_EXT | FLOW_MAC_EXT)) {
	case ETHER_FLOW:
		return read_ethernet(value.ether_spec, mask.ether_spec, *flow.link);
	case IPV4_USER_FLOW:
		TRY(require(host(mask.usr_ip4_spec.l4_4_bytes) == 0 && mask.usr_ip4_spec.proto == 0, EINVAL,
			    "an ip4 filter has only addresses"));
		flow.ipv4 = TRY(addresses_of(value.usr_ip4_spec, mask.usr_ip4_spec));
		return require(flow.ipv4->source.mask || flow.ipv4->destination.mask, EINVAL,
			       "an ip4 filter needs an address");
	case TCP_V4_FLOW:
	case UDP_V4_FLOW:
		flow.ipv4 = TRY(addresses_of(value.tcp_ip4_spec, mask.tcp_ip4_spec));
		(type == TCP_V4_FLOW ? flow.tcp : flow.udp) =
			EndsPattern{TRY(field(value.tcp_ip4_spec.psrc, mask.tcp_ip4_spec.psrc)),
				    TRY(field(value.tcp_ip4_spec.pdst, mask.tcp_ip4_spec.pdst))};
		return {};
	default:
		return refuse(EINVAL, "the card filters only ether, ip4, tcp4 and udp4");
	}
}

// Every rule needs a destination MAC. Unless the filter gives one, it is the interface's or the group's.
Result<Flow> flow_of(const ethtool_rx_flow_spec &spec, PortNumber port, Mac own)
{
	constexpr Mac group_prefix = 0x0100'5e00'0000, group_bits = 0x7f'ffff;
	Flow flow{.port = port,
		  .priority = static_cast<u16>(rule_priority::ethtool + spec.location),
		  .link = {{.destination = {own, broadcast}}}};
	TRY(read_headers(spec, flow));

	if (spec.flow_type & FLOW_MAC_EXT) {
		TRY(require(mac_at(spec.m_ext.h_dest) == broadcast, EINVAL, "a filter has a whole MAC"));
		flow.link->destination.value = mac_at(spec.h_ext.h_dest);
	}
	if (const u32 to = flow.ipv4 ? flow.ipv4->destination.value : 0;
	    hw::roce::is_multicast(hw::roce::gid_of(to)))
		flow.link->destination.value = group_prefix | (to & group_bits);

	if (spec.flow_type & FLOW_EXT) {
		const u16 mask = host(spec.m_ext.vlan_tci) & hw::roce::vlan_mask,
			  vlan = host(spec.h_ext.vlan_tci);
		TRY(require(host(spec.m_ext.vlan_etype) == 0 &&
				    (mask == 0 || (mask == hw::roce::vlan_mask && vlan <= mask)),
			    EINVAL, "of a tag a filter has the whole VLAN, and nothing else"));
		flow.link->tag = {vlan, mask};
	}
	return flow;
}

bool drops(const ethtool_rx_flow_spec &spec)
{
	return spec.ring_cookie == RX_CLS_FLOW_DISC;
}

} // namespace

template <class Action> void Ntuples::each(Action action)
{
	for (unsigned long location = 0; Filter *filter = filters_.find_from(location, capacity); ++location)
		action(*filter);
}

Status Ntuples::insert(const ethtool_rx_flow_spec &spec, const RuleTarget *target)
{
	TRY(require(spec.location < capacity, EINVAL, "a filter's location is below %u", capacity));
	TRY(flow_of(spec, 0, 0));
	auto fresh = TRY(make<Filter>(Filter{spec}));
	if (target)
		TRY(aim(*fresh, *target));

	if (Filter *old = filters_.find(spec.location))
		*old = std::move(*fresh);
	else
		TRY(filters_.insert(spec.location, std::move(fresh)));
	return {};
}

Status Ntuples::remove(u32 location)
{
	TRY(require(filters_.find(location) != nullptr, ENOENT));
	filters_.erase(location);
	return {};
}

Status Ntuples::answer(ethtool_rxnfc &query, u32 *locations)
{
	if (query.cmd == ETHTOOL_GRXCLSRULE) {
		const Filter *filter = filters_.find(query.fs.location);
		TRY(require(filter != nullptr, ENOENT));
		query.fs = filter->spec;
		return {};
	}

	const bool lists = query.cmd == ETHTOOL_GRXCLSRLALL;
	u32 count = 0;
	each([&](const Filter &filter) {
		if (lists && count < query.rule_cnt)
			locations[count] = filter.spec.location;
		++count;
	});
	TRY(require(!lists || count <= query.rule_cnt, EMSGSIZE));
	query.rule_cnt = count;
	query.data = capacity;
	return {};
}

u32 Ntuples::queues_in_use()
{
	u32 count = 0;
	each([&](const Filter &filter) {
		count = max(count, drops(filter.spec) ? 0 : static_cast<u32>(filter.spec.ring_cookie) + 1);
	});
	return count;
}

// Two rules for one flow would each get a copy. Between none and the next, its frames are spread as usual.
Status Ntuples::aim(Filter &filter, const RuleTarget &target)
{
	const QpNumber qp =
		drops(filter.spec) ? target.nic.sink() : target.queues.receiver(filter.spec.ring_cookie);
	if (filter.rule.plain && filter.qp == qp && filter.own == target.own)
		return {};

	filter.rule = {};
	filter.rule =
		TRY(target.nic.adapter.rules()->add(TRY(flow_of(filter.spec, target.port, target.own)), qp));
	filter.qp = qp;
	filter.own = target.own;
	return {};
}

Status Ntuples::aim(const RuleTarget &target)
{
	Status all;
	each([&](Filter &filter) {
		if (const Status aimed = aim(filter, target); !aimed)
			all = aimed;
	});
	return all;
}

void Ntuples::withdraw()
{
	each([](Filter &filter) { filter.rule = {}; });
}

} // namespace ridge::net
