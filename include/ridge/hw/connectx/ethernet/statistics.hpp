// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Output of DUMP_ETH_STATS.
// Sources: mlx4's en_port.h and mlx4_stats.h. No field here has a second source.
#pragma once

#include "ridge/hw/layout.hpp"

namespace ridge::hw::connectx::eth {

struct StatisticsModifier : Layout<StatisticsModifier, 4> {
	static constexpr Flag<0x00, 12> pause{}; // asks for PauseStatistics instead
	static constexpr Flag<0x00, 8> clear{};
	static constexpr Field<0x00, 7, 0> port{};
};

// Frames are counted by class: the eight priorities of a tag, and then these.
inline constexpr u32 untagged_class = 8;
inline constexpr u32 loopback_class = 9; // only when sending

// The longest frame of each size, FCS included. One more size runs up to the port's frame size.
inline constexpr std::array<u32, 8> frame_size_limits{64, 127, 255, 511, 1023, 1518, 1522, 1548};

template <std::size_t Classes> struct FrameCounts {
	using ByClass = std::array<Be64, Classes>;

	struct Bytes {
		Be64 with_framing;
		Be64 all;
		Be64 good;
	};

	struct Frames {
		Be64 all;
		Be64 tagged;
		Be64 reserved;
	};

	std::array<ByClass, frame_size_limits.size() + 1> by_size;
	ByClass giants;
	ByClass broadcast;
	ByClass multicast;
	ByClass unicast;
	std::array<Bytes, Classes> bytes;
	std::array<Frames, Classes> frames;
};

struct PortStatistics {
	FrameCounts<untagged_class + 1> received;
	Be64 control_frames;
	std::array<Be64, 3> reserved;
	Be64 in_range_length_errors;
	Be64 out_of_range_length_errors;
	Be64 longer_than_standard;
	Be64 symbol_errors;
	FrameCounts<loopback_class + 1> sent;
	Be32 jabbers;
	Be32 bad_fcs;
	Be32 runts;
	Be32 short_frames;
	Be32 receive_drops;
	Be32 overflow_drops;
	Be32 length_drops;
	Be32 good_frames;
	Be32 send_drops;
};
static_assert(offsetof(PortStatistics, sent) == 0x598 && offsetof(PortStatistics, jabbers) == 0xb88);

struct PauseStatistics {
	struct Direction {
		Be64 frames;
		Be64 microseconds;
		Be64 transitions;
	};

	struct Priority {
		Direction received;
		Direction sent;
		std::array<Be64, 2> reserved;
	};

	std::array<Priority, 8> priorities;
};

} // namespace ridge::hw::connectx::eth
