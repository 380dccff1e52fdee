// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A packet, as the headers and payload that its bytes on the wire would hold.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "model/ethernet/frame.hpp"
#include "ridge/hw/ib/mad.hpp"
#include "ridge/hw/ib/roce.hpp"

namespace ridge::model {

namespace ib = hw::ib;
namespace roce = hw::roce;

// What a BTH opcode says about its packet.
struct PacketTraits {
	enum class Family {
		invalid,
		send,
		write,
		read,
		atomic,
		read_response,
		acknowledge,
		atomic_acknowledge
	};

	Family family = Family::invalid;
	bool first = false;
	bool last = false;
	bool immediate = false;
	bool invalidate = false;
	bool masked = false;

	bool is_response() const { return family >= Family::read_response; }
	bool operator==(const PacketTraits &) const = default;
};

PacketTraits traits_of(ib::PacketKind kind);
// The inverse, for a combination that exists and is not an atomic request.
ib::PacketKind kind_of(const PacketTraits &traits);

// What carries a packet on Ethernet. Its LRH then means nothing, and its GRH stands for any version's header.
struct Envelope {
	ethernet::Mac source = 0;
	ethernet::Mac destination = 0;
	std::optional<ethernet::Tag> tag{};
	roce::Version version = roce::Version::v1;
	u16 udp_source_port = 0;
	bool is_echo = false; // It has come back to the port that sent it.
	// As it arrived. An IPv4 header fills the second half.
	std::array<u8, sizeof(ib::Grh)> network_header{};
};

// The LRH and the opcode decide which of the other headers are present.
struct Packet {
	ib::Lrh lrh{};
	ib::Grh grh{};
	ib::Bth bth{};
	ib::Deth deth{};
	ib::XrcEth xrc{};
	ib::Reth reth{};
	ib::AtomicEth atomic{};
	ib::AtomicMasks masks{};
	ib::Aeth aeth{};
	ib::AtomicAckEth atomic_ack{};
	ib::ImmediateHeader immediate{};
	std::vector<u8> payload{};
	std::optional<Envelope> envelope{};

	u16 dlid() const { return lrh.get(ib::Lrh::dlid); }
	u16 slid() const { return lrh.get(ib::Lrh::slid); }
	u32 psn() const { return bth.get(ib::Bth::psn); }
	u32 dwords() const { return lrh.get(ib::Lrh::packet_dwords); }
	QpNumber destination_qp() const { return bth.get(ib::Bth::destination_qp); }
	PacketTraits traits() const { return traits_of(bth.get(ib::Bth::kind)); }
	bool has_grh() const { return lrh.get(ib::Lrh::next_header) == ib::NextHeader::global; }
	bool on_management_lane() const { return lrh.get(ib::Lrh::virtual_lane) == ib::management_vl; }

	// Fills in the lengths and the pad count, once everything else is in place.
	void seal();
};

// The bytes from the LRH to the VCRC.
std::vector<u8> encode(const Packet &packet);
// The bytes from the BTH up to the ICRC.
std::vector<u8> transport_bytes(const Packet &packet);
// Gives nothing if the frame is malformed or either CRC is wrong.
std::optional<Packet> decode(std::span<const u8> frame);
// The same for a packet that software built: it ends with room for the ICRC, and has no VCRC.
std::optional<Packet> decode_unchecked(std::span<const u8> bytes);

// A MAD travels between the QP0s or the QP1s of two ports, as its class requires.
Packet packet_of(const ib::Mad &mad, u16 slid, u16 dlid);
std::optional<ib::Mad> mad_of(const Packet &packet);

} // namespace ridge::model
