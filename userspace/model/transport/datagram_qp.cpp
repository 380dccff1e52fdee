// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/transport/datagram_qp.hpp"

#include <algorithm>
#include <utility>

#include "model/core/bytes.hpp"

namespace ridge::model {

using ib::Bth;
using ib::Deth;
using ib::Lrh;

bool DatagramQp::work()
{
	for (unsigned i = 0; i < turn_budget; ++i) {
		if (!current_) {
			auto request = take_send();
			if (!request)
				return false;
			current_ = Send{std::move(*request)};
		}

		const Syndrome syndrome = send_packet(*current_);
		if (syndrome == Syndrome::none && !current_->finished)
			continue;
		complete_send(current_->request, syndrome);
		current_.reset();
		if (syndrome != Syndrome::none) {
			stop_sending();
			return false;
		}
	}
	return true;
}

void DatagramQp::flush_taken_sends()
{
	if (current_)
		complete_send(current_->request, Syndrome::flushed);
	current_.reset();
}

void DatagramQp::flush_taken_receives()
{
	if (const auto request = std::exchange(unused_receive_, std::nullopt))
		complete_receive(*request, {.syndrome = Syndrome::flushed});
}

Syndrome DatagramQp::send_packet(Send &send)
{
	const SendRequest &request = send.request;
	if (request.fault != Syndrome::none || request.operation == Operation::nop)
		return request.fault;

	const bool immediate = request.operation == Operation::send_immediate;
	const bool segmented = request.operation == Operation::segmented_send;
	if (attributes().service == Service::mlx)
		return request.operation == Operation::send || immediate ? send_prebuilt(request)
									 : Syndrome::local_qp_operation;
	if ((request.operation != Operation::send && !immediate && !segmented) ||
	    (request.path.port != port().number() && !station().merges_ports()) ||
	    request.path_pd != attributes().pd)
		return Syndrome::local_qp_operation;

	Packet packet =
		new_packet(request.path, request.remote_qp,
			   immediate ? ib::PacketKind::send_only_immediate : ib::PacketKind::send_only, psn_);
	const Syndrome syndrome =
		segmented ? fill_segment(send, packet.payload) : fill_whole(request, packet.payload);
	if (syndrome != Syndrome::none)
		return syndrome;
	if (station().offloads_checksums && !packet.envelope &&
	    (segmented || request.ip_checksum || request.transport_checksum)) {
		insert_checksums(packet.payload, segmented || request.ip_checksum,
				 segmented || request.transport_checksum);
		++station().counters.checksums_inserted;
	}

	packet.bth.set(Bth::solicited, request.solicited);
	packet.deth.set(Deth::qkey, request.qkey & ib::qkey_use_own ? attributes().qkey : request.qkey)
		.set(Deth::source_qp, number());
	packet.immediate.set(ib::ImmediateHeader::value, request.immediate);
	psn_ = (psn_ + 1) & ib::psn_mask;
	transmit(std::move(packet), request.force_loopback);
	return Syndrome::none;
}

Syndrome DatagramQp::fill_whole(const SendRequest &request, std::vector<u8> &payload) const
{
	const u64 length = total_length(request.segments);
	if (const u32 limit = std::min(attributes().mtu, attributes().max_message); length > limit) {
		monitor().explain(number(), "a datagram has %llu bytes, and the MTU is %u", length, limit);
		return Syndrome::local_length;
	}
	payload.resize(length);
	return buffers_of(request).read(0, payload);
}

Syndrome DatagramQp::fill_segment(Send &send, std::vector<u8> &payload) const
{
	const SendRequest &request = send.request;
	const u64 length = total_length(request.segments);
	const std::size_t header_size = request.segment_header.size();
	if (length > attributes().max_message || request.segment_size == 0 ||
	    header_size + request.segment_size > attributes().mtu)
		return Syndrome::local_length;

	const u32 size = std::min<u64>(request.segment_size, length - send.next.payload_offset);
	send.finished = send.next.last = send.next.payload_offset + size == length;
	payload = request.segment_header;
	payload.resize(header_size + size);
	if (!adapt_segment_headers(payload, send.next))
		return Syndrome::local_qp_operation;

	const u32 offset = send.next.payload_offset;
	send.next = {send.next.index + 1, offset + size, false};
	return buffers_of(request).read(offset, std::span{payload}.subspan(header_size));
}

Syndrome DatagramQp::send_prebuilt(const SendRequest &request)
{
	constexpr u32 most_overhead = sizeof(Lrh) + sizeof(ib::Grh) + sizeof(Bth) + sizeof(Deth) +
				      sizeof(ib::ImmediateHeader) + ib::icrc_size;
	const u64 length = total_length(request.segments);
	if (length > attributes().mtu + most_overhead)
		return Syndrome::local_length;

	std::vector<u8> bytes(length);
	if (const Syndrome syndrome = buffers_of(request).read(0, bytes); syndrome != Syndrome::none)
		return syndrome;
	if (station().is_ethernet(port())) {
		count_sent(length);
		const bool is_sent = station().roce->send_prebuilt(
			number(), port().number(), attributes().roce.version, request, std::move(bytes));
		return is_sent ? Syndrome::none : Syndrome::local_qp_operation;
	}

	auto packet = decode_unchecked(bytes);
	if (!packet)
		return Syndrome::local_qp_operation;

	if (packet->dlid() != request.path.dlid || packet->on_management_lane() != request.vl15) {
		station().monitor.broken(Rule::special_qps,
					 "QP %#x: the MLX segment (LID %#x, VL15 %d) disagrees with the "
					 "header (LID %#x, VL %u)",
					 raw(number()), request.path.dlid, request.vl15, packet->dlid(),
					 packet->lrh.get(Lrh::virtual_lane));
		return Syndrome::local_qp_operation;
	}
	if (!request.keep_source_lid)
		packet->lrh.set(Lrh::slid, port().lid(packet->slid()));
	transmit(std::move(*packet), request.force_loopback);
	return Syndrome::none;
}

// Gives the index of the P_Key that matched. QP0 checks neither key, and QP1 serves every partition.
std::optional<u16> DatagramQp::accept_keys(Port &arrival, const Packet &packet)
{
	if (role_ && role_->type == SpecialQp::smi)
		return 0;

	const u16 pkey = packet.bth.get(Bth::pkey);
	const auto matches = [&](Be16 own) { return ib::pkeys_match(own.value(), pkey); };
	const u16 index = role_ ? std::ranges::find_if(arrival.pkeys, matches) - arrival.pkeys.begin()
				: attributes().pkey_index;
	if (!ib::pkeys_match(arrival.pkey(index), pkey)) {
		station().report_bad_key(arrival, packet, ib::TrapNumber::bad_pkey);
		return std::nullopt;
	}
	if (const u32 qkey = packet.deth.get(Deth::qkey); qkey != attributes().qkey) {
		explain_drop(packet, formatted("it has Q_Key %#x, and the QP %#x", qkey, attributes().qkey));
		station().report_bad_key(arrival, packet, ib::TrapNumber::bad_qkey);
		return std::nullopt;
	}
	return index;
}

// Once, since a flood may follow. Management datagrams and multicast are dropped every day.
void DatagramQp::explain_drop(const Packet &packet, const std::string &reason)
{
	if (!role_ && packet.destination_qp() != ib::multicast_qp &&
	    !std::exchange(has_explained_drop_, true))
		monitor().explain(number(), "a datagram is dropped: %s", reason.c_str());
}

// A datagram that does not fit leaves the QP working. A receive of the QP's own serves the next datagram,
// and a shared one completes with the error.
std::optional<ReceiveRequest> DatagramQp::receive_for(const Packet &packet)
{
	auto request = unused_receive_ ? std::exchange(unused_receive_, std::nullopt)
				       : take_receive(attributes().srq);
	if (!request) {
		explain_drop(packet, "no receive is posted");
		return std::nullopt;
	}
	const u64 room = total_length(request->segments);
	if (request->fault != Syndrome::none || sizeof(ib::Grh) + packet.payload.size() <= room)
		return request;

	explain_drop(packet, formatted("its %zu bytes and 40 for the GRH do not fit a receive of %llu",
				       packet.payload.size(), room));
	if (request->srq)
		complete_receive(*request, {.syndrome = Syndrome::local_length});
	else
		unused_receive_ = std::move(request);
	return std::nullopt;
}

// Every buffer starts with room for a GRH, which is left as it is if the packet has none.
Syndrome DatagramQp::scatter(const ReceiveRequest &request, const Packet &packet) const
{
	if (request.fault != Syndrome::none)
		return request.fault;
	const ScatterList buffers = buffers_of(request);
	const Syndrome syndrome = buffers.write(sizeof(ib::Grh), packet.payload);
	if (syndrome != Syndrome::none || !packet.has_grh())
		return syndrome;
	return buffers.write(0, packet.envelope ? packet.envelope->network_header : bytes_of(packet.grh));
}

void DatagramQp::receive(Port &arrival, const Packet &packet)
{
	const PacketTraits traits = packet.traits();
	if (!can_receive() || (&arrival != &port() && !station().merges_ports()) ||
	    packet.bth.get(Bth::transport) != ib::Transport::ud ||
	    traits.family != PacketTraits::Family::send || !traits.first || !traits.last || traits.invalidate)
		return;
	const auto pkey_index = accept_keys(arrival, packet);
	if (!pkey_index)
		return;

	count_received(packet);
	const auto request = receive_for(packet);
	if (!request) {
		++station().counters.datagrams_dropped;
		++errors().datagrams_dropped;
		arrival.statistics.vl15_dropped += packet.on_management_lane();
		return;
	}

	const bool is_checked = station().offloads_checksums && !role_ && !packet.envelope;
	const IpChecksums checksums = is_checked ? verify_checksums(packet.payload) : IpChecksums{};
	station().counters.checksums_verified += checksums.valid;
	const Syndrome syndrome = scatter(*request, packet);
	complete_receive(
		*request,
		{
			.syndrome = syndrome,
			.operation = traits.immediate ? Operation::send_immediate : Operation::send,
			.byte_count = static_cast<u32>(sizeof(ib::Grh) + packet.payload.size()),
			.solicited = packet.bth.get(Bth::solicited),
			.immediate = traits.immediate ? packet.immediate.get(ib::ImmediateHeader::value) : 0,
			.pkey_index = *pkey_index,
			.source_qp = packet.deth.get(Deth::source_qp),
			.source_lid = packet.slid(),
			.service_level = packet.lrh.get(Lrh::service_level),
			.path_bits =
				arrival.has_lid(packet.dlid()) ? arrival.path_bits_of(packet.dlid()) : u8{},
			.has_grh = packet.has_grh(),
			.checksums = checksums,
			.envelope = packet.envelope,
		});
	if (syndrome != Syndrome::none)
		enter_error();
}

} // namespace ridge::model
