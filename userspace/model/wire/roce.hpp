// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Packets in Ethernet frames.
#pragma once

#include "model/wire/packet.hpp"

namespace ridge::model {

// Where a frame has the parts of a RoCE packet.
struct RoceParts {
	// Any whole UDP datagram counts as version 2, so the caller checks the port.
	static std::optional<RoceParts> find(const ethernet::Frame &frame);

	roce::Version version;
	bool is_ipv4;
	u16 udp_port;
	std::size_t network;
	std::size_t transport;
	std::size_t end; // after the ICRC
};

// For a sealed packet with an envelope.
ethernet::Frame frame_of(const Packet &packet);

void put_icrc(ethernet::Frame &frame, const RoceParts &parts);
bool has_right_icrc(const ethernet::Frame &frame, const RoceParts &parts);

// Gives nothing if the transport headers are malformed.
std::optional<Packet> packet_in(const ethernet::Frame &frame, const RoceParts &parts);

} // namespace ridge::model
