// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A VXLAN packet over IPv4, taken apart.
#pragma once

#include "model/ethernet/frame.hpp"

namespace ridge::model::ethernet {

struct Tunnel {
	// Nothing for another UDP port, or for port 0.
	static std::optional<Tunnel> find(const Frame &frame, u16 udp_port);

	// Whether the outer headers' checksums are right. UDP's may be left out.
	bool is_intact(const Frame &frame) const;
	// Puts `inner` back into the frame that it came from.
	void repack(Frame &frame) const;
	// Gives the outer headers the lengths of the frame, and the ID of a large send's segment.
	void adapt_to_segment(Frame &frame, u32 index) const;

	IpPacket outer;
	Frame inner;
};

} // namespace ridge::model::ethernet
