// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Sends on QP0 and QP1.
//
// These QPs use the card's raw "MLX" transport, so software builds each packet's headers: LRH, GRH if the
// address has one, BTH and DETH. On Ethernet, hw/ib/roce.hpp has those before the BTH. They go ahead of the
// request's data, and room for the ICRC goes behind it.
#pragma once

#include "ridge/hw/ib/packet.hpp"
#include "ridge/queue/bodies.hpp"

namespace ridge::queue {

struct ManagementPacket {
	Destination to;
	ManagementRoute route;
	u32 payload_size;
	u32 psn;
	bool solicited;
	std::optional<Be32> immediate;
};

class PacketHeaders {
	using Vector = hw::AddressVector;
	using Lrh = hw::ib::Lrh;
	using Grh = hw::ib::Grh;
	using Bth = hw::ib::Bth;
	using Deth = hw::ib::Deth;

public:
	explicit PacketHeaders(const ManagementPacket &packet)
	{
		const u32 transport_size = sizeof(Bth) + sizeof(Deth) +
					   (packet.immediate ? sizeof(Be32) : 0) +
					   padded(packet.payload_size) + hw::ib::icrc_size;
		if (packet.route.ethernet)
			append_roce(packet, *packet.route.ethernet, transport_size);
		else
			append_infiniband(packet, transport_size);
		append(base_transport(packet));
		append(datagram_transport(packet));
		if (packet.immediate)
			append(*packet.immediate);
	}

	const u8 *data() const { return bytes_.data(); }
	u32 size() const { return size_; }

private:
	static constexpr u32 padded(u32 bytes) { return align_up(bytes, sizeof(Be32)); }

	void append_infiniband(const ManagementPacket &packet, u32 transport_size)
	{
		const bool has_grh = packet.to.handle.vector.get(Vector::has_grh);
		append(local_route(packet, sizeof(Lrh) + (has_grh ? sizeof(Grh) : 0) + transport_size));
		if (has_grh)
			append(global_route(packet, transport_size));
	}

	void append_roce(const ManagementPacket &packet, const EthernetRoute &route, u32 transport_size)
	{
		using namespace hw::roce;
		std::array<u8, 2 * mac_size> macs;
		put_mac(&macs[0], route.destination);
		put_mac(&macs[mac_size], route.source);
		append(macs);
		if (route.vlan) {
			append(Be16{tag_type});
			append(Be16{packet.to.handle.link.get(hw::connectx::eth::DatagramLink::tag)});
		}
		if (route.version == Version::v1) {
			append(Be16{v1_type});
			return append(global_route(packet, transport_size));
		}

		const u32 udp_size = sizeof(Udp) + transport_size;
		const Grh ipv6 = global_route(packet, udp_size).set(Grh::next_header, udp_protocol);
		if (is_ipv4(packet.route.source_gid)) {
			append(Be16{ipv4_type});
			append(as_ipv4(ipv6));
		} else {
			append(Be16{ipv6_type});
			append(ipv6);
		}
		append(Udp{}.set(Udp::source_port, first_source_port)
			       .set(Udp::destination_port, udp_port)
			       .set(Udp::length, udp_size));
	}

	static hw::roce::Ipv4 as_ipv4(const Grh &ipv6)
	{
		using hw::roce::Ipv4;
		auto header = Ipv4{}.set(Ipv4::version, 4)
				      .set(Ipv4::header_dwords, sizeof(Ipv4) / sizeof(Be32))
				      .set(Ipv4::service, ipv6.get(Grh::traffic_class))
				      .set(Ipv4::length, sizeof(Ipv4) + ipv6.get(Grh::payload_bytes))
				      .set(Ipv4::do_not_fragment, true)
				      .set(Ipv4::time_to_live, ipv6.get(Grh::hop_limit))
				      .set(Ipv4::protocol, ipv6.get(Grh::next_header))
				      .set(Ipv4::source, hw::roce::ipv4_of(ipv6.get(Grh::sgid)))
				      .set(Ipv4::destination, hw::roce::ipv4_of(ipv6.get(Grh::dgid)));
		// A sum of 16-bit words with end-around carry is the sum of the dwords, modulo 0xffff.
		u64 sum = 0;
		for (const Be32 dword : header.dwords)
			sum += dword.value();
		return header.set(Ipv4::checksum,
				  (Ipv4::checksum.max - sum % Ipv4::checksum.max) % Ipv4::checksum.max);
	}

	static Lrh local_route(const ManagementPacket &packet, u32 packet_size)
	{
		const Vector &path = packet.to.handle.vector;
		const u32 dlid = path.get(Vector::dlid);
		return Lrh{}
			.set(Lrh::virtual_lane,
			     packet.route.is_smi ? hw::ib::management_vl : packet.route.virtual_lane)
			.set(Lrh::service_level, path.get(Vector::service_level))
			.set(Lrh::next_header, path.get(Vector::has_grh) ? hw::ib::NextHeader::global
									 : hw::ib::NextHeader::local)
			.set(Lrh::dlid, dlid)
			.set(Lrh::packet_dwords, packet_size / sizeof(Be32))
			.set(Lrh::slid,
			     dlid == hw::ib::permissive_lid ? dlid : path.get(Vector::source_path_bits));
	}

	static Grh global_route(const ManagementPacket &packet, u32 transport_size)
	{
		const Vector &path = packet.to.handle.vector;
		return Grh{}
			.set(Grh::version, Grh::current_version)
			.set(Grh::traffic_class, path.get(Vector::traffic_class))
			.set(Grh::flow_label, path.get(Vector::flow_label))
			.set(Grh::payload_bytes, transport_size)
			.set(Grh::next_header, Grh::bth_follows)
			.set(Grh::hop_limit, path.get(Vector::hop_limit))
			.set(Grh::sgid, packet.route.source_gid)
			.set(Grh::dgid, path.get(Vector::dgid));
	}

	static Bth base_transport(const ManagementPacket &packet)
	{
		using enum hw::ib::PacketKind;
		return Bth{}
			.set(Bth::transport, hw::ib::Transport::ud)
			.set(Bth::kind, packet.immediate ? send_only_immediate : send_only)
			.set(Bth::solicited, packet.solicited)
			.set(Bth::pad_bytes, padded(packet.payload_size) - packet.payload_size)
			.set(Bth::pkey, packet.route.pkey)
			.set(Bth::destination_qp, QpNumber{raw(packet.to.qp) & Bth::destination_qp.max})
			.set(Bth::psn, packet.psn);
	}

	static Deth datagram_transport(const ManagementPacket &packet)
	{
		return Deth{}
			.set(Deth::qkey,
			     packet.to.qkey & hw::ib::qkey_use_own ? packet.route.own_qkey : packet.to.qkey)
			.set(Deth::source_qp, packet.route.is_smi ? hw::ib::smi_qp : hw::ib::gsi_qp);
	}

	template <class Header> void append(const Header &header)
	{
		put(bytes_.data() + size_, header);
		size_ += sizeof(Header);
	}

	std::array<u8, max_packet_headers_size> bytes_{};
	u32 size_ = 0;
};

// The body of an MLX WQE: the packet's headers, the request's data, and room for the ICRC.
template <class Env, class Hardware> class ManagementBody {
	using Request = typename Env::SendRequest;
	using Payload = PayloadWriter<Env, Hardware::format>;

public:
	static bool write(SendQueue<Env> &queue, const Request &request, Draft &draft)
	{
		constexpr u32 largest_mtu = 4096;
		const Extent extent = measure(entries_of(request));
		ManagementRoute route{};
		if (request.send_flags & send_flag::inline_data || extent.bytes > largest_mtu ||
		    !Env::route(queue.owner, request, route))
			return false;
		// VL15 carries subnet management alone. An SL that maps to it has been disabled.
		if (!route.is_smi && route.virtual_lane == hw::ib::management_vl)
			return false;

		const bool has_immediate = draft.opcode == hw::SendOpcode::send_immediate;
		const ManagementPacket packet{
			.to = Env::destination(request),
			.route = route,
			.payload_size = static_cast<u32>(extent.bytes),
			.psn = queue.next_psn++ & hw::ib::Bth::psn.max,
			.solicited = (request.send_flags & send_flag::solicited) != 0,
			.immediate = has_immediate ? std::optional{draft.immediate} : std::nullopt,
		};
		const PacketHeaders headers{packet};

		// Backwards, so that each block is whole before its first dword is written.
		const Payload payload{draft.wqe};
		const u32 data_end = headers_end(headers) + extent.segments * entry_size;
		payload.icrc_placeholder(data_end);
		payload.gather(data_end, entries_of(request));
		write_headers(queue, payload, headers);
		draft.size = data_end + entry_size;
		route.ethernet ? describe_frame(packet, draft) : describe_link(packet, draft);
		return true;
	}

private:
	static constexpr bool inlines_headers = Hardware::traits.inlines_packet_headers;

	struct Entry {
		u64 addr;
		u32 length;
		u32 lkey;
	};

	static u32 headers_end(const PacketHeaders &headers)
	{
		return inlines_headers ? inline_end(Hardware::format, first_segment_size, headers.size())
				       : first_segment_size + entry_size;
	}

	static void write_headers(SendQueue<Env> &queue, const Payload &payload, const PacketHeaders &headers)
	{
		if constexpr (inlines_headers) {
			const Entry entry{reinterpret_cast<std::size_t>(headers.data()), headers.size(), 0};
			payload.inline_data(first_segment_size, std::span{&entry, 1}, headers.size());
		} else {
			const u32 offset =
				queue.headers_offset + queue.slot(queue.head) * packet_headers_slot;
			__builtin_memcpy(queue.buffer.at(offset), headers.data(), headers.size());
			payload.segment(first_segment_size,
					Piece{Entry{offset, headers.size(), queue.buffer_key}});
		}
	}

	// The card finds a receiver on its own port by this copy of the MAC (rule 56).
	static void describe_frame(const ManagementPacket &packet, Draft &draft)
	{
		using Segment = hw::connectx::eth::ControlSegment;
		const EthernetRoute &route = *packet.route.ethernet;
		draft.frame_priority = packet.to.handle.vector.get(hw::AddressVector::service_level) >>
				       hw::connectx::eth::priority_shift;
		draft.flags = (draft.flags & Be32{Segment::completion.mask}) |
			      Be32{Segment::loopback_mac_high.encode(route.destination >> 32) |
				   Segment::force_loopback.encode(route.destination == route.source)};
		draft.immediate = Be32{static_cast<u32>(route.destination)};
	}

	// The MLX segment keeps only the signal bits of the usual first segment.
	static void describe_link(const ManagementPacket &packet, Draft &draft)
	{
		using Segment = hw::MlxSegment;
		const hw::AddressVector &path = packet.to.handle.vector;
		const u32 dlid = path.get(hw::AddressVector::dlid);

		const auto segment =
			Segment{}
				.set(Segment::signal, Segment::signal.decode(draft.flags.value()))
				.set(Segment::vl15, packet.route.is_smi)
				.set(Segment::source_lid_from_header, dlid == hw::ib::permissive_lid)
				.set(Segment::service_level, path.get(hw::AddressVector::service_level))
				.set(Segment::dlid, dlid);
		draft.flags = segment.dword_of(Segment::signal);
		draft.immediate = segment.dword_of(Segment::dlid);
	}
};

} // namespace ridge::queue
