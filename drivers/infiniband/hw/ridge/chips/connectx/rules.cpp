// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// How ConnectX describes a rule of device-managed steering.
#include "chips/connectx/facets.hpp"
#include "ridge/hw/connectx/ethernet/steering.hpp"

namespace ridge::chips::connectx {

namespace {

namespace eth = cx::eth;
using eth::EndsSpec;
using eth::EthernetSpec;
using eth::InfinibandSpec;
using eth::RuleHeader;
using eth::SpecHeader;
using eth::SpecKind;

using AttachFlow = Command<hw::Opcode::attach_flow, u32, Bytes, u64>;
using DetachFlow = Command<hw::Opcode::detach_flow, Nothing, u64>;
using SteerQpRange = Command<hw::Opcode::steer_qp_range, Nothing, u64>;

// By Flow::Kind.
constexpr std::array rule_types = [] {
	using enum eth::RuleType;
	return std::array{regular,  all_default,     multicast_default, all_received,
			  all_sent, unicast_sniffer, multicast_sniffer};
}();

class RuleImage {
public:
	explicit RuleImage(const RuleHeader &header) { append(header); }

	template <class Spec> void add(SpecKind kind, Spec spec)
	{
		append(spec.set(Spec::header,
				SpecHeader{}
					.set(SpecHeader::dwords_in_spec, sizeof(Spec) / sizeof(Be32))
					.set(SpecHeader::kind, kind)));
	}

	Bytes bytes() const { return std::span{bytes_}.first(size_); }

private:
	void append(const auto &part)
	{
		__builtin_memcpy(&bytes_[size_], &part, sizeof(part));
		size_ += sizeof(part);
	}

	std::array<std::byte, sizeof(RuleHeader) + 2 * sizeof(EthernetSpec) + sizeof(InfinibandSpec) +
				      3 * sizeof(EndsSpec) + sizeof(eth::VxlanSpec)>
		bytes_;
	std::size_t size_ = 0;
};

EthernetSpec encode(const LinkPattern &link)
{
	return EthernetSpec{}
		.set(EthernetSpec::destination, link.destination.value)
		.set(EthernetSpec::destination_mask, link.destination.mask)
		.set(EthernetSpec::source, link.source.value)
		.set(EthernetSpec::source_mask, link.source.mask)
		.set(EthernetSpec::match_type, link.type.has_value())
		.set(EthernetSpec::type, link.type.value_or(0))
		.set(EthernetSpec::tag, link.tag.value)
		.set(EthernetSpec::tag_mask, link.tag.mask);
}

InfinibandSpec encode(const DatagramPattern &datagram)
{
	constexpr auto whole_gid = std::bit_cast<hw::ib::Gid>(std::array{~0ULL, ~0ULL});
	InfinibandSpec spec{};
	if (datagram.qp)
		spec.set(InfinibandSpec::qp, *datagram.qp)
			.set(InfinibandSpec::qp_mask, InfinibandSpec::qp_mask.max);
	if (datagram.group)
		spec.set(InfinibandSpec::gid, *datagram.group).set(InfinibandSpec::gid_mask, whole_gid);
	return spec;
}

EndsSpec encode(const EndsPattern &ends)
{
	return EndsSpec{}
		.set(EndsSpec::destination, ends.destination.value)
		.set(EndsSpec::destination_mask, ends.destination.mask)
		.set(EndsSpec::source, ends.source.value)
		.set(EndsSpec::source_mask, ends.source.mask);
}

} // namespace

Result<Undo> EthernetFacet::add_rule(const Flow &flow, QpNumber qp)
{
	RuleImage image{RuleHeader{}
				.set(RuleHeader::priority, flow.priority)
				.set(RuleHeader::type, rule_types[raw(flow.kind)])
				.set(RuleHeader::allow_loopback, !flow.blocks_loopback)
				.set(RuleHeader::exclusive, flow.is_exclusive)
				.set(RuleHeader::newest_first, flow.is_exclusive)
				.set(RuleHeader::port, flow.port)
				.set(RuleHeader::qp, qp)};
	const auto add = [&](SpecKind kind, const auto &pattern) {
		if (pattern)
			image.add(kind, encode(*pattern));
	};
	add(SpecKind::ethernet, flow.link);
	// The stock driver names a QP only behind a specification for QP 0.
	if (flow.infiniband && flow.infiniband->qp.value_or(QpNumber{}) != QpNumber{})
		image.add(SpecKind::infiniband, encode(DatagramPattern{.qp = QpNumber{}}));
	add(SpecKind::infiniband, flow.infiniband);
	add(SpecKind::ipv4, flow.ipv4);
	add(SpecKind::tcp, flow.tcp);
	add(SpecKind::udp, flow.udp);
	if (flow.is_vxlan) {
		image.add(SpecKind::vxlan, eth::VxlanSpec{});
		image.add(SpecKind::ethernet, EthernetSpec{});
	}

	const auto dwords = static_cast<u32>(image.bytes().size() / sizeof(Be32));
	const u64 handle = TRY(chip_.firmware.run(AttachFlow{dwords}, image.bytes()));
	return chip_.firmware.on_release(DetachFlow{}, handle);
}

Status EthernetFacet::steer_qps(QpNumber first, u32 count)
{
	return chip_.firmware.run(SteerQpRange{}, u64{raw(first)} << 32 | (raw(first) + count - 1));
}

} // namespace ridge::chips::connectx
