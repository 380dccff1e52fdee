// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/wire/ip_offload.hpp"

#include <cstring>
#include <optional>

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

namespace ridge::model {
namespace {

// The IPoIB header is an EtherType and two reserved bytes.
constexpr std::size_t ip_start = 4;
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

struct IpPacket {
	bool is_v4;
	u8 protocol; // zero in a fragment
	std::size_t transport_start;
	std::size_t end; // as the header claims

	std::span<const u8> header(std::span<const u8> datagram) const
	{
		return datagram.subspan(ip_start, transport_start - ip_start);
	}

	// Where the TCP or UDP checksum is, if that whole packet is present.
	std::optional<std::size_t> checksum_offset(std::span<const u8> datagram) const
	{
		if (end > datagram.size())
			return std::nullopt;
		if (protocol == IPPROTO_TCP && transport_start + sizeof(tcphdr) <= end)
			return transport_start + offsetof(tcphdr, th_sum);
		if (protocol == IPPROTO_UDP && transport_start + sizeof(udphdr) <= end)
			return transport_start + offsetof(udphdr, uh_sum);
		return std::nullopt;
	}

	u16 transport_sum(std::span<const u8> datagram) const
	{
		const auto addresses =
			is_v4 ? header(datagram).subspan(offsetof(ip, ip_src), 2 * sizeof(in_addr))
			      : header(datagram).subspan(offsetof(ip6_hdr, ip6_src));
		const auto body = datagram.subspan(transport_start, end - transport_start);
		return sum_of(body, sum_of(addresses, htons(protocol) + htons(body.size())));
	}
};

std::optional<IpPacket> parse(std::span<const u8> datagram)
{
	if (datagram.size() < ip_start + sizeof(ip))
		return std::nullopt;

	const u16 type = ntohs(load<u16>(datagram, 0));
	if (type == ETHERTYPE_IP) {
		const auto header = load<ip>(datagram, ip_start);
		const std::size_t size = header.ip_hl * sizeof(u32);
		if (header.ip_v != IPVERSION || size < sizeof(ip) || ip_start + size > datagram.size())
			return std::nullopt;
		const bool fragment = ntohs(header.ip_off) & (IP_MF | IP_OFFMASK);
		return IpPacket{true, fragment ? u8{} : header.ip_p, ip_start + size,
				ip_start + ntohs(header.ip_len)};
	}

	constexpr std::size_t v6_end = ip_start + sizeof(ip6_hdr);
	if (type != ETHERTYPE_IPV6 || datagram.size() < v6_end)
		return std::nullopt;
	const auto header = load<ip6_hdr>(datagram, ip_start);
	return IpPacket{false, header.ip6_nxt, v6_end, v6_end + ntohs(header.ip6_plen)};
}

void adapt_ip_header(std::span<u8> datagram, const IpPacket &packet, u32 index)
{
	if (!packet.is_v4) {
		store<u16>(datagram, ip_start + offsetof(ip6_hdr, ip6_plen),
			   htons(datagram.size() - packet.transport_start));
		return;
	}
	auto header = load<ip>(datagram, ip_start);
	header.ip_len = htons(datagram.size() - ip_start);
	header.ip_id = htons(ntohs(header.ip_id) + index);
	store(datagram, ip_start, header);
}

} // namespace

IpChecksums verify_checksums(std::span<const u8> datagram)
{
	const auto packet = parse(datagram);
	if (!packet)
		return {};
	return {
		.ipv4 = packet->is_v4,
		.ipv6 = !packet->is_v4,
		.tcp = packet->protocol == IPPROTO_TCP,
		.udp = packet->protocol == IPPROTO_UDP,
		.valid = (!packet->is_v4 || sum_of(packet->header(datagram)) == sum_when_right) &&
			 packet->checksum_offset(datagram) &&
			 packet->transport_sum(datagram) == sum_when_right,
	};
}

void insert_checksums(std::span<u8> datagram, bool for_ip, bool for_transport)
{
	const auto packet = parse(datagram);
	if (!packet)
		return;

	if (for_ip && packet->is_v4) {
		constexpr std::size_t offset = ip_start + offsetof(ip, ip_sum);
		store<u16>(datagram, offset, 0);
		store<u16>(datagram, offset, ~sum_of(packet->header(datagram)));
	}
	if (const auto offset = packet->checksum_offset(datagram); offset && for_transport) {
		store<u16>(datagram, *offset, 0);
		const u16 checksum = ~packet->transport_sum(datagram);
		// To UDP a zero means "no checksum".
		store<u16>(datagram, *offset,
			   checksum || packet->protocol == IPPROTO_TCP ? checksum : 0xffff);
	}
}

bool adapt_segment_headers(std::span<u8> datagram, const TcpSegment &segment)
{
	const auto packet = parse(datagram);
	if (!packet || packet->protocol != IPPROTO_TCP ||
	    packet->transport_start + sizeof(tcphdr) > datagram.size())
		return false;
	adapt_ip_header(datagram, *packet, segment.index);

	auto header = load<tcphdr>(datagram, packet->transport_start);
	header.th_seq = htonl(ntohl(header.th_seq) + segment.payload_offset);
	if (!segment.last)
		header.th_flags &= ~(TH_FIN | TH_PUSH);
	if (segment.index > 0)
		header.th_flags &= ~tcp_congestion_window_reduced;
	store(datagram, packet->transport_start, header);
	return true;
}

} // namespace ridge::model
