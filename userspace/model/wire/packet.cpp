// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/wire/packet.hpp"

#include <algorithm>

#include "model/core/bytes.hpp"
#include "model/wire/crc.hpp"

namespace ridge::model {
namespace {

using Family = PacketTraits::Family;
using ib::Bth;
using ib::Grh;
using ib::Lrh;

// Indexed by PacketKind: family, first, last, immediate, invalidate.
constexpr PacketTraits all_traits[] = {
	{Family::send, true, false, false},
	{Family::send, false, false, false},
	{Family::send, false, true, false},
	{Family::send, false, true, true},
	{Family::send, true, true, false},
	{Family::send, true, true, true},
	{Family::write, true, false, false},
	{Family::write, false, false, false},
	{Family::write, false, true, false},
	{Family::write, false, true, true},
	{Family::write, true, true, false},
	{Family::write, true, true, true},
	{Family::read, true, true, false},
	{Family::read_response, true, false, false},
	{Family::read_response, false, false, false},
	{Family::read_response, false, true, false},
	{Family::read_response, true, true, false},
	{Family::acknowledge, true, true, false},
	{Family::atomic_acknowledge, true, true, false},
	{Family::atomic, true, true, false},
	{Family::atomic, true, true, false},
	{},
	{Family::send, false, true, false, true},
	{Family::send, true, true, false, true},
};

// Visits the headers in wire order. A visit may fill one in, and so decide which follow.
template <class P, class Visit> void for_each_header(P &packet, Visit visit)
{
	visit(packet.lrh);
	if (packet.has_grh())
		visit(packet.grh);
	visit(packet.bth);

	const PacketTraits traits = packet.traits();
	if (packet.bth.get(Bth::transport) == ib::Transport::ud)
		visit(packet.deth);
	if (packet.bth.get(Bth::transport) == ib::Transport::xrc && !traits.is_response())
		visit(packet.xrc);
	if (traits.family == Family::read || (traits.family == Family::write && traits.first))
		visit(packet.reth);
	if (traits.family == Family::atomic)
		visit(packet.atomic);
	if (traits.masked)
		visit(packet.masks);
	if (traits.is_response() && (traits.first || traits.last))
		visit(packet.aeth);
	if (traits.family == Family::atomic_acknowledge)
		visit(packet.atomic_ack);
	if (traits.immediate || traits.invalidate)
		visit(packet.immediate);
}

void append(std::vector<u8> &bytes, std::span<const u8> more)
{
	bytes.insert(bytes.end(), more.begin(), more.end());
}

// CRCs go out least significant byte first.
void append_crc(std::vector<u8> &bytes, u32 crc, u32 size)
{
	for (u32 i = 0; i < size; ++i)
		bytes.push_back(static_cast<u8>(crc >> 8 * i));
}

std::vector<u8> bytes_before_icrc(const Packet &packet)
{
	std::vector<u8> bytes;
	for_each_header(packet, [&](const auto &header) { append(bytes, bytes_of(header)); });
	append(bytes, packet.payload);
	bytes.resize(bytes.size() + packet.bth.get(Bth::pad_bytes));
	return bytes;
}

// The ICRC takes the fields that switches and routers may change as all ones.
u32 invariant_crc(Packet packet)
{
	constexpr u8 ones = 0xff;
	const bool global = packet.has_grh();
	packet.lrh.set(Lrh::virtual_lane, Lrh::virtual_lane.max);
	packet.grh.set(Grh::traffic_class, ones)
		.set(Grh::flow_label, Grh::flow_label.max)
		.set(Grh::hop_limit, ones);
	packet.bth.set(Bth::congestion, ones);

	std::vector<u8> bytes = bytes_before_icrc(packet);
	if (global)
		std::fill_n(bytes.begin(), sizeof(Lrh), ones);
	return crc32(bytes);
}

bool lengths_agree(const Packet &packet, std::size_t size)
{
	return packet.dwords() * sizeof(u32) == size &&
	       (!packet.has_grh() || packet.grh.get(Grh::payload_bytes) == size - sizeof(Lrh) - sizeof(Grh));
}

} // namespace

PacketTraits traits_of(ib::PacketKind kind)
{
	if (kind == ib::PacketKind::masked_compare_swap || kind == ib::PacketKind::masked_fetch_add)
		return {.family = Family::atomic, .first = true, .last = true, .masked = true};
	return raw(kind) < std::size(all_traits) ? all_traits[raw(kind)] : PacketTraits{};
}

ib::PacketKind kind_of(const PacketTraits &traits)
{
	return static_cast<ib::PacketKind>(std::ranges::find(all_traits, traits) - std::begin(all_traits));
}

void Packet::seal()
{
	const u32 pad = -payload.size() % sizeof(u32);
	std::size_t size = payload.size() + pad + ib::icrc_size;
	for_each_header(*this, [&](const auto &header) { size += sizeof(header); });

	bth.set(Bth::pad_bytes, pad);
	lrh.set(Lrh::packet_dwords, size / sizeof(u32));
	if (has_grh())
		grh.set(Grh::payload_bytes, size - sizeof(Lrh) - sizeof(Grh));
}

std::vector<u8> encode(const Packet &packet)
{
	std::vector<u8> frame = bytes_before_icrc(packet);
	append_crc(frame, invariant_crc(packet), ib::icrc_size);
	append_crc(frame, crc16(frame), ib::vcrc_size);
	return frame;
}

std::vector<u8> transport_bytes(const Packet &packet)
{
	const std::vector<u8> bytes = bytes_before_icrc(packet);
	return {bytes.begin() + sizeof(Lrh) + (packet.has_grh() ? sizeof(Grh) : 0), bytes.end()};
}

std::optional<Packet> decode(std::span<const u8> frame)
{
	if (frame.size() < ib::vcrc_size)
		return std::nullopt;
	auto packet = decode_unchecked(frame.first(frame.size() - ib::vcrc_size));
	return packet && std::ranges::equal(encode(*packet), frame) ? packet : std::nullopt;
}

std::optional<Packet> decode_unchecked(std::span<const u8> bytes)
{
	Packet packet;
	std::size_t start = 0;
	for_each_header(packet, [&](auto &header) {
		if (start + sizeof(header) <= bytes.size())
			std::ranges::copy(bytes.subspan(start, sizeof(header)),
					  writable_bytes_of(header).begin());
		start += sizeof(header);
	});

	const std::size_t trailer = packet.bth.get(Bth::pad_bytes) + ib::icrc_size;
	if (start + trailer > bytes.size() || !lengths_agree(packet, bytes.size()) ||
	    packet.lrh.get(Lrh::next_header) < ib::NextHeader::local ||
	    packet.traits().family == Family::invalid)
		return std::nullopt;
	append(packet.payload, bytes.subspan(start, bytes.size() - start - trailer));
	return packet;
}

Packet packet_of(const ib::Mad &mad, u16 slid, u16 dlid)
{
	const bool subnet = mad.is_subnet_management();
	const QpNumber qp = subnet ? ib::smi_qp : ib::gsi_qp;

	Packet packet;
	packet.lrh.set(Lrh::virtual_lane, subnet ? ib::management_vl : 0)
		.set(Lrh::next_header, ib::NextHeader::local)
		.set(Lrh::dlid, dlid)
		.set(Lrh::slid, slid);
	packet.bth.set(Bth::transport, ib::Transport::ud)
		.set(Bth::kind, ib::PacketKind::send_only)
		.set(Bth::pkey, ib::default_pkey)
		.set(Bth::destination_qp, qp);
	packet.deth.set(ib::Deth::qkey, subnet ? 0 : ib::gsi_qkey).set(ib::Deth::source_qp, qp);
	append(packet.payload, bytes_of(mad));
	packet.seal();
	return packet;
}

std::optional<ib::Mad> mad_of(const Packet &packet)
{
	if (packet.bth.get(Bth::transport) != ib::Transport::ud || packet.payload.size() != sizeof(ib::Mad))
		return std::nullopt;

	ib::Mad mad;
	std::ranges::copy(packet.payload, writable_bytes_of(mad).begin());
	const bool subnet = mad.is_subnet_management();
	if (packet.destination_qp() != (subnet ? ib::smi_qp : ib::gsi_qp) ||
	    packet.on_management_lane() != subnet)
		return std::nullopt;
	return mad;
}

} // namespace ridge::model
