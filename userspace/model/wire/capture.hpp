// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A pcap file of InfiniBand and Ethernet frames, for tshark and Wireshark.
#pragma once

#include <cstdio>

#include "model/core/scheduler.hpp"
#include "model/ethernet/frame.hpp"
#include "model/wire/packet.hpp"

namespace ridge::model {

// The file's owner flushes it, and so learns of a failed write.
class Capture {
public:
	explicit Capture(std::FILE *file);

	void record(const Packet &packet, Time now) const;
	void record(const ethernet::Frame &frame, Time now) const;

private:
	void write(u8 erf_type, std::span<const u8> frame, Time now) const;

	std::FILE *file_;
	Duration epoch_ = std::chrono::system_clock::now().time_since_epoch();
};

} // namespace ridge::model
