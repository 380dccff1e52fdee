// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/ethernet/reception.hpp"

#include <netinet/in.h>

namespace ridge::model::connectx {

namespace {

using ethernet::Tag;
using hw::connectx::eth::Cqe;

// The sum leaves out padding. Outside TCP and UDP, IPv6's pseudo-header names no protocol.
u16 checksum_of(const IpPacket &packet, const ethernet::Frame &frame, bool sums_all_ip)
{
	if (packet.checksum_offset(frame))
		return packet.payload_sum(frame, packet.protocol);
	if (!sums_all_ip || !packet.is_whole(frame) || packet.is_tcp() || packet.is_udp())
		return 0;
	const u16 sum = packet.payload_sum(frame, packet.is_v4 ? packet.protocol : 0);
	// All that is known of a card's sum for SCTP is that it is wrong.
	return packet.protocol == IPPROTO_SCTP ? sum ^ 1 : sum;
}

} // namespace

// Linux allows for one tag before the IP header, and for a service tag only if the card has stripped it.
ethernet::Findings examine(const ethernet::Frame &frame, bool strips_tag, bool sums_all_ip)
{
	ethernet::Findings findings{.tag = ethernet::outer_tag(frame)};
	const bool keeps_service_tag = findings.tag && findings.tag->type == Tag::service && !strips_tag;
	findings.ip = ethernet::find_ip(frame, keeps_service_tag ? 0 : 1);
	if (findings.ip) {
		findings.ip_ok = findings.ip->header_is_right(frame) && findings.ip->is_whole(frame);
		findings.checksum = checksum_of(*findings.ip, frame, sums_all_ip);
	}
	return findings;
}

void describe_frame(hw::connectx::Cqe &cqe, const ethernet::Findings &findings)
{
	cqe.set(Cqe::opcode, raw(hw::connectx::ReceiveOpcode::send))
		.set(Cqe::rss_hash, findings.hash)
		.set(Cqe::bad_fcs, findings.bad_fcs)
		.set(Cqe::is_tunnelled, findings.is_tunnelled)
		.set(Cqe::ip_ok, findings.ip_ok)
		.set(Cqe::checksum, findings.checksum);
	// mlx4_en ignores this bit, and libmlx4 relies on it for raw QPs.
	cqe.set(Cqe::l4_checksum_ok, findings.ip_ok && (findings.ip->is_tcp() || findings.ip->is_udp()) &&
					     findings.checksum == Cqe::good_checksum);
	if (const auto &tag = findings.tag)
		cqe.set(Cqe::has_customer_tag, tag->type == Tag::customer)
			.set(Cqe::has_service_tag, tag->type == Tag::service)
			.set(Cqe::tag, tag->control);
	if (const auto &packet = findings.ip)
		cqe.set(Cqe::ipv4, packet->is_v4)
			.set(Cqe::ipv6, !packet->is_v4)
			.set(Cqe::ipv4_fragment, packet->is_fragment)
			.set(Cqe::ipv4_options, packet->has_options())
			.set(Cqe::tcp, packet->is_tcp())
			.set(Cqe::udp, packet->is_udp());
}

} // namespace ridge::model::connectx
