// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/wire/roce.hpp"

#include <algorithm>

#include "model/core/bytes.hpp"
#include "model/wire/crc.hpp"

namespace ridge::model {
namespace {

using ethernet::Frame;
using ib::Grh;
using roce::Ipv4;
using roce::Udp;
using roce::Version;

constexpr std::size_t mac_size = 6, tag_size = 4;

template <class Header> Header header_at(const Frame &frame, std::size_t offset)
{
	return *record_from<Header>(std::span{frame}.subspan(offset, sizeof(Header)));
}

void append(Frame &frame, std::span<const u8> bytes)
{
	frame.insert(frame.end(), bytes.begin(), bytes.end());
}

void append_number(Frame &frame, u64 number, std::size_t size)
{
	while (size-- > 0)
		frame.push_back(static_cast<u8>(number >> 8 * size));
}

Ipv4 ipv4_for(const Grh &route, u32 payload_size)
{
	return Ipv4{}
		.set(Ipv4::version, 4)
		.set(Ipv4::header_dwords, sizeof(Ipv4) / sizeof(u32))
		.set(Ipv4::service, route.get(Grh::traffic_class))
		.set(Ipv4::length, sizeof(Ipv4) + payload_size)
		.set(Ipv4::do_not_fragment, true)
		.set(Ipv4::time_to_live, route.get(Grh::hop_limit))
		.set(Ipv4::protocol, roce::udp_protocol)
		.set(Ipv4::source, roce::ipv4_of(route.get(Grh::sgid)))
		.set(Ipv4::destination, roce::ipv4_of(route.get(Grh::dgid)));
}

Grh route_in(const Frame &frame, const RoceParts &parts)
{
	if (!parts.is_ipv4)
		return header_at<Grh>(frame, parts.network);
	const auto header = header_at<Ipv4>(frame, parts.network);
	return Grh{}
		.set(Grh::traffic_class, header.get(Ipv4::service))
		.set(Grh::hop_limit, header.get(Ipv4::time_to_live))
		.set(Grh::sgid, roce::gid_of(header.get(Ipv4::source)))
		.set(Grh::dgid, roce::gid_of(header.get(Ipv4::destination)));
}

// The ICRC takes the missing LRH, and the fields that switches and routers may change, as all ones.
std::array<u8, ib::icrc_size> icrc_of(const Frame &frame, const RoceParts &parts)
{
	constexpr u8 ones = 0xff;
	std::vector<u8> bytes(sizeof(ib::Lrh), ones);
	bytes.reserve(bytes.size() + frame.size());
	if (parts.is_ipv4)
		append(bytes, bytes_of(header_at<Ipv4>(frame, parts.network)
					       .set(Ipv4::service, ones)
					       .set(Ipv4::time_to_live, ones)
					       .set(Ipv4::checksum, Ipv4::checksum.max)));
	else
		append(bytes, bytes_of(header_at<Grh>(frame, parts.network)
					       .set(Grh::traffic_class, ones)
					       .set(Grh::flow_label, Grh::flow_label.max)
					       .set(Grh::hop_limit, ones)));
	if (parts.version == Version::v2)
		append(bytes, bytes_of(header_at<Udp>(frame, parts.transport - sizeof(Udp))
					       .set(Udp::checksum, Udp::checksum.max)));
	append(bytes, bytes_of(header_at<ib::Bth>(frame, parts.transport).set(ib::Bth::congestion, ones)));
	const std::size_t rest = parts.transport + sizeof(ib::Bth);
	append(bytes, std::span{frame}.subspan(rest, parts.end - ib::icrc_size - rest));
	return ethernet::fcs_of(bytes);
}

std::optional<RoceParts> find_headers(const Frame &frame)
{
	if (ethernet::type_of(frame, 1) == roce::v1_type) {
		const std::size_t network =
			ethernet::header_size + (ethernet::outer_tag(frame) ? tag_size : 0);
		const std::size_t transport = network + sizeof(Grh);
		if (transport > frame.size())
			return std::nullopt;
		const u32 size = header_at<Grh>(frame, network).get(Grh::payload_bytes);
		return RoceParts{Version::v1, false, 0, network, transport, transport + size};
	}

	const auto ip = ethernet::find_ip(frame, 1);
	if (!ip || !ip->is_udp() || ip->has_options() || !ip->checksum_offset(frame) ||
	    !ip->header_is_right(frame))
		return std::nullopt;
	const u16 port = header_at<Udp>(frame, ip->transport_start).get(Udp::destination_port);
	return RoceParts{Version::v2, ip->is_v4, port, ip->start, ip->transport_start + sizeof(Udp), ip->end};
}

} // namespace

std::optional<RoceParts> RoceParts::find(const Frame &frame)
{
	const auto parts = find_headers(frame);
	const bool is_whole = parts && parts->end <= frame.size() &&
			      parts->transport + sizeof(ib::Bth) + ib::icrc_size <= parts->end;
	return is_whole ? parts : std::nullopt;
}

Frame frame_of(const Packet &packet)
{
	const Envelope &envelope = *packet.envelope;
	const bool is_v2 = envelope.version == Version::v2;
	const bool is_ipv4 = is_v2 && roce::is_ipv4(packet.grh.get(Grh::sgid));
	const u32 udp_size = sizeof(Udp) + packet.grh.get(Grh::payload_bytes);

	Frame frame;
	append_number(frame, envelope.destination, mac_size);
	append_number(frame, envelope.source, mac_size);
	append_number(frame,
		      !is_v2	? roce::v1_type
		      : is_ipv4 ? roce::ipv4_type
				: roce::ipv6_type,
		      sizeof(u16));
	if (is_ipv4)
		append(frame, bytes_of(ipv4_for(packet.grh, udp_size)));
	else if (is_v2)
		append(frame, bytes_of(Grh{packet.grh}
					       .set(Grh::next_header, roce::udp_protocol)
					       .set(Grh::payload_bytes, udp_size)));
	else
		append(frame, bytes_of(packet.grh));
	if (is_v2)
		append(frame, bytes_of(Udp{}.set(Udp::source_port, envelope.udp_source_port)
					       .set(Udp::destination_port, roce::udp_port)
					       .set(Udp::length, udp_size)));
	append(frame, transport_bytes(packet));
	frame.resize(frame.size() + ib::icrc_size);

	if (is_ipv4)
		ethernet::find_ip(frame, 0)->insert_checksums(frame, true, false);
	put_icrc(frame, *RoceParts::find(frame));
	if (envelope.tag)
		ethernet::insert_tag(frame, *envelope.tag);
	return frame;
}

void put_icrc(Frame &frame, const RoceParts &parts)
{
	std::ranges::copy(icrc_of(frame, parts), &frame[parts.end - ib::icrc_size]);
}

bool has_right_icrc(const Frame &frame, const RoceParts &parts)
{
	return std::ranges::equal(icrc_of(frame, parts),
				  std::span{frame}.subspan(parts.end - ib::icrc_size, ib::icrc_size));
}

std::optional<Packet> packet_in(const Frame &frame, const RoceParts &parts)
{
	using ib::Lrh;
	const auto transport = std::span{frame}.subspan(parts.transport, parts.end - parts.transport);
	const std::size_t dwords = (sizeof(Lrh) + sizeof(Grh) + transport.size()) / sizeof(u32);
	if (!Lrh::packet_dwords.fits(dwords))
		return std::nullopt;

	const auto tag = ethernet::outer_tag(frame);
	std::vector<u8> bytes;
	append(bytes,
	       bytes_of(Lrh{}.set(Lrh::next_header, ib::NextHeader::global).set(Lrh::packet_dwords, dwords)));
	append(bytes, bytes_of(route_in(frame, parts).set(Grh::payload_bytes, transport.size())));
	append(bytes, transport);
	auto packet = decode_unchecked(bytes);
	if (!packet)
		return std::nullopt;

	Envelope &envelope = packet->envelope.emplace(
		Envelope{ethernet::source_of(frame), ethernet::destination_of(frame), tag, parts.version});
	const auto header =
		std::span{frame}.subspan(parts.network, parts.is_ipv4 ? sizeof(Ipv4) : sizeof(Grh));
	std::ranges::copy_backward(header, envelope.network_header.end());
	return packet;
}

} // namespace ridge::model
