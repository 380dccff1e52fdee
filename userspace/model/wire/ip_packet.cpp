// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/wire/ip_packet.hpp"

#include <cstring>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

namespace ridge::model {

namespace {

constexpr u8 tcp_congestion_window_reduced = 0x80;
constexpr u16 sum_when_right = 0xffff;

template <class T> T load(std::span<const u8> bytes, std::size_t offset)
{
	T value;
	std::memcpy(&value, &bytes[offset], sizeof(T));
	return value;
}

template <class T> void store(std::span<u8> bytes, std::size_t offset, const T &value)
{
	std::memcpy(&bytes[offset], &value, sizeof(T));
}

// The ones' complement sum. It is the same in either byte order, so it stays in the network's.
u16 sum_of(std::span<const u8> bytes, u64 sum = 0)
{
	std::size_t at = 0;
	for (; at + sizeof(u32) <= bytes.size(); at += sizeof(u32))
		sum += load<u32>(bytes, at);
	u32 tail = 0;
	std::memcpy(&tail, bytes.data() + at, bytes.size() - at);
	for (sum += tail; sum >> 16;)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

u16 header_sum(const IpPacket &packet, std::span<const u8> frame)
{
	return sum_of(frame.subspan(packet.start, packet.transport_start - packet.start));
}

} // namespace

std::optional<IpPacket> IpPacket::parse(std::span<const u8> frame, u16 type, std::size_t start)
{
	if (type == ETHERTYPE_IP && start + sizeof(ip) <= frame.size()) {
		const auto header = load<ip>(frame, start);
		const std::size_t size = header.ip_hl * sizeof(u32);
		if (header.ip_v != IPVERSION || size < sizeof(ip) || start + size > frame.size())
			return std::nullopt;
		const bool fragment = ntohs(header.ip_off) & (IP_MF | IP_OFFMASK);
		return IpPacket{true,  fragment,     header.ip_p,
				start, start + size, start + ntohs(header.ip_len)};
	}

	const std::size_t v6_end = start + sizeof(ip6_hdr);
	if (type != ETHERTYPE_IPV6 || frame.size() < v6_end)
		return std::nullopt;
	const auto header = load<ip6_hdr>(frame, start);
	return IpPacket{false, false, header.ip6_nxt, start, v6_end, v6_end + ntohs(header.ip6_plen)};
}

bool IpPacket::is_tcp() const
{
	return !is_fragment && protocol == IPPROTO_TCP;
}

bool IpPacket::is_udp() const
{
	return !is_fragment && protocol == IPPROTO_UDP;
}

bool IpPacket::has_options() const
{
	return is_v4 && transport_start - start > sizeof(ip);
}

std::optional<std::size_t> IpPacket::checksum_offset(std::span<const u8> frame) const
{
	if (end > frame.size())
		return std::nullopt;
	if (is_tcp() && transport_start + sizeof(tcphdr) <= end)
		return transport_start + offsetof(tcphdr, th_sum);
	if (is_udp() && transport_start + sizeof(udphdr) <= end)
		return transport_start + offsetof(udphdr, uh_sum);
	return std::nullopt;
}

std::span<const u8> IpPacket::addresses(std::span<const u8> frame) const
{
	return is_v4 ? frame.subspan(start + offsetof(ip, ip_src), 2 * sizeof(in_addr))
		     : frame.subspan(start + offsetof(ip6_hdr, ip6_src), 2 * sizeof(in6_addr));
}

std::span<const u8> IpPacket::ports(std::span<const u8> frame) const
{
	return checksum_offset(frame) ? frame.subspan(transport_start, 2 * sizeof(in_port_t))
				      : std::span<const u8>{};
}

bool IpPacket::header_is_right(std::span<const u8> frame) const
{
	return !is_v4 || header_sum(*this, frame) == sum_when_right;
}

u16 IpPacket::payload_sum(std::span<const u8> frame, u8 named_protocol) const
{
	const auto body = frame.subspan(transport_start, end - transport_start);
	return ntohs(sum_of(body, sum_of(addresses(frame), htons(named_protocol) + htons(body.size()))));
}

bool IpPacket::transport_is_right(std::span<const u8> frame) const
{
	return checksum_offset(frame) && payload_sum(frame, protocol) == sum_when_right;
}

void IpPacket::insert_checksums(std::span<u8> frame, bool for_ip, bool for_transport) const
{
	if (for_ip && is_v4) {
		const std::size_t offset = start + offsetof(ip, ip_sum);
		store<u16>(frame, offset, 0);
		store<u16>(frame, offset, ~header_sum(*this, frame));
	}
	if (const auto offset = checksum_offset(frame); offset && for_transport) {
		store<u16>(frame, *offset, 0);
		const u16 checksum = ~payload_sum(frame, protocol);
		// To UDP a zero means "no checksum".
		store<u16>(frame, *offset, htons(checksum || is_tcp() ? checksum : 0xffff));
	}
}

void IpPacket::adapt_header(std::span<u8> frame, u32 index) const
{
	if (!is_v4) {
		store<u16>(frame, start + offsetof(ip6_hdr, ip6_plen), htons(frame.size() - transport_start));
		return;
	}
	auto header = load<ip>(frame, start);
	header.ip_len = htons(frame.size() - start);
	header.ip_id = htons(ntohs(header.ip_id) + index);
	store(frame, start, header);
}

bool IpPacket::adapt_to_segment(std::span<u8> frame, const TcpSegment &segment) const
{
	if (!is_tcp() || transport_start + sizeof(tcphdr) > frame.size())
		return false;
	adapt_header(frame, segment.index);

	auto header = load<tcphdr>(frame, transport_start);
	header.th_seq = htonl(ntohl(header.th_seq) + segment.payload_offset);
	if (!segment.last)
		header.th_flags &= ~(TH_FIN | TH_PUSH);
	if (segment.index > 0)
		header.th_flags &= ~tcp_congestion_window_reduced;
	store(frame, transport_start, header);
	return true;
}

} // namespace ridge::model
