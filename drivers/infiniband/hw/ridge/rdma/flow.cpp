// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/flow.hpp"

namespace ridge::rdma {

namespace {

using Kind = Flow::Kind;
using hw::roce::mac_at;

Masked<u16> masked(__be16 value, __be16 mask)
{
	return {Be16::from_stored(raw(value)).value(), Be16::from_stored(raw(mask)).value()};
}

Masked<u32> masked(__be32 value, __be32 mask)
{
	return {Be32::from_stored(raw(value)).value(), Be32::from_stored(raw(mask)).value()};
}

Result<LinkPattern> pattern_of(const ib_flow_spec_eth &spec)
{
	const auto type = masked(spec.val.ether_type, spec.mask.ether_type);
	TRY(require(type.mask == 0 || type.mask == 0xffff, EINVAL,
		    "the card matches an EtherType whole, or not at all"));
	return LinkPattern{.destination = {mac_at(spec.val.dst_mac), mac_at(spec.mask.dst_mac)},
			   .source = {mac_at(spec.val.src_mac), mac_at(spec.mask.src_mac)},
			   .tag = masked(spec.val.vlan_tag, spec.mask.vlan_tag),
			   .type = type.mask ? std::optional{type.value} : std::nullopt};
}

Result<EndsPattern> pattern_of(const ib_flow_spec_ipv4 &spec)
{
	TRY(require((spec.mask.proto | spec.mask.tos | spec.mask.ttl | spec.mask.flags) == 0, EINVAL,
		    "of an IPv4 header the card matches only the addresses"));
	return EndsPattern{masked(spec.val.src_ip, spec.mask.src_ip),
			   masked(spec.val.dst_ip, spec.mask.dst_ip)};
}

Result<EndsPattern> pattern_of(const ib_flow_spec_tcp_udp &spec)
{
	const auto source = masked(spec.val.src_port, spec.mask.src_port);
	const auto destination = masked(spec.val.dst_port, spec.mask.dst_port);
	return EndsPattern{{source.value, source.mask}, {destination.value, destination.mask}};
}

template <class Pattern> Status fill(std::optional<Pattern> &place, const auto &spec)
{
	TRY(require(!place, EINVAL, "a flow has two specifications of type %#x", spec.type));
	place = TRY(pattern_of(spec));
	return {};
}

Status add_pattern(Flow &flow, const ib_flow_spec &spec)
{
	switch (spec.type) {
	case IB_FLOW_SPEC_ETH:
		return fill(flow.link, spec.eth);
	case IB_FLOW_SPEC_IPV4:
		return fill(flow.ipv4, spec.ipv4);
	case IB_FLOW_SPEC_TCP:
		return fill(flow.tcp, spec.tcp_udp);
	case IB_FLOW_SPEC_UDP:
		return fill(flow.udp, spec.tcp_udp);
	default:
		return refuse(EINVAL, "the card has no flow specification of type %#x", spec.type);
	}
}

// The specifications follow the attributes, each as long as it says.
Result<Flow> flow_of(const ib_flow_attr &attributes)
{
	TRY(require(attributes.priority < rule_priority::levels, EINVAL,
		    "a flow's priority is below %u, not %u", rule_priority::levels, attributes.priority));
	Flow flow{.port = static_cast<PortNumber>(attributes.port),
		  .priority = static_cast<u16>(rule_priority::verbs + attributes.priority),
		  .blocks_loopback = true};
	const auto *next = reinterpret_cast<const u8 *>(&attributes + 1);
	for (u32 index = 0; index < attributes.num_of_specs; ++index) {
		const auto &spec = *reinterpret_cast<const ib_flow_spec *>(next);
		TRY(add_pattern(flow, spec));
		next += spec.size;
	}
	return flow;
}

using Kinds = std::array<std::optional<Kind>, 2>;

// The card can leave a packet to its other takers only if it copies all unicast, or all multicast.
Result<Kinds> copying_kinds(const Flow &flow, const Capabilities &can)
{
	constexpr Mac multicast_bit = 1ULL << 40;
	TRY(require(can.rules.copy_by_kind && flow.priority == rule_priority::verbs && !flow.ipv4 &&
			    !flow.tcp && !flow.udp,
		    EOPNOTSUPP, "this card cannot copy such a flow without taking it"));
	const Masked<Mac> destination = flow.link.value_or(LinkPattern{}).destination;
	if (destination.mask == 0)
		return Kinds{Kind::copies_of_multicast, Kind::copies_of_unicast};
	TRY(require(destination.mask == multicast_bit, EINVAL,
		    "a flow that is only copied can ask for no single MAC"));
	return Kinds{is_multicast(destination.value) ? Kind::copies_of_multicast : Kind::copies_of_unicast};
}

Result<Kinds> kinds_of(const ib_flow_attr &attributes, const Flow &flow, const Capabilities &can)
{
	if (attributes.flags == IB_FLOW_ATTR_FLAGS_DONT_TRAP && attributes.type == IB_FLOW_ATTR_NORMAL)
		return copying_kinds(flow, can);
	TRY(require(attributes.flags == 0, EOPNOTSUPP, "this type of flow has no flags %#x",
		    attributes.flags));

	switch (attributes.type) {
	case IB_FLOW_ATTR_NORMAL:
		return Kinds{Kind::matching};
	case IB_FLOW_ATTR_ALL_DEFAULT:
		return Kinds{Kind::unmatched};
	case IB_FLOW_ATTR_MC_DEFAULT:
		return Kinds{Kind::unmatched_multicast};
	case IB_FLOW_ATTR_SNIFFER:
		return Kinds{Kind::copies_of_received, Kind::copies_of_sent};
	default:
		return refuse(EINVAL, "there are no flows of type %u", attributes.type);
	}
}

} // namespace

Status FlowRules::start(const Qp &qp, const ib_flow_attr &attributes, ib_udata *udata)
{
	if (udata)
		TRY(abi::decode_nothing(*udata));
	const Device &device = Device::of(qp.ib().device);
	Rules *rules = device.adapter().rules();
	TRY(require(rules != nullptr, EOPNOTSUPP,
		    "flows need device-managed steering: log_num_mgm_entry_size=-1"));
	TRY(require(device.has_port(attributes.port), EINVAL, "there is no port %u", attributes.port));

	Flow flow = TRY(flow_of(attributes));
	if (!device.port(flow.port).is_ethernet()) {
		TRY(require(device.capabilities().rules.steer_ipoib && !flow.link, EOPNOTSUPP,
			    "the card has no such flow on InfiniBand"));
		// The stock driver puts this before an IPv4 specification, and cards have seen nothing else.
		if (flow.ipv4)
			flow.infiniband = {.qp = QpNumber{}};
	}

	const Kinds kinds = TRY(kinds_of(attributes, flow, device.capabilities()));
	for (std::size_t index = 0; index < kinds.size() && kinds[index]; ++index) {
		flow.kind = *kinds[index];
		rules_[index] = TRY(rules->add_for_verbs(flow, qp.number()));
	}
	return {};
}

} // namespace ridge::rdma
