// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/wire/capture.hpp"

namespace ridge::model {
namespace {

// Both are in the host's byte order, which a reader learns from the magic number.
struct FileHeader {
	u32 magic = 0xa1b23c4d; // times are in nanoseconds
	u16 major_version = 2;
	u16 minor_version = 4;
	u32 unused[2] = {};
	u32 longest_frame = 0xffff;
	u32 link_type = 197; // Endace's ERF, which Wireshark needs around an InfiniBand frame
};

struct FrameHeader {
	u32 seconds;
	u32 nanoseconds;
	u32 captured_size;
	u32 size;
};

struct ErfHeader {
	u64 time;     // in 2^-32 seconds, and little-endian like the hosts that the model runs on
	u8 type = 21; // InfiniBand, from the LRH to the VCRC
	u8 flags = 4; // records vary in length
	Be16 record_size;
	Be16 lost_frames{0};
	Be16 frame_size;
};

} // namespace

Capture::Capture(std::FILE *file) : file_(file)
{
	const FileHeader header;
	std::fwrite(&header, sizeof(header), 1, file_);
}

void Capture::record(const Packet &packet, Time now) const
{
	const std::vector<u8> frame = encode(packet);
	const Duration time = epoch_ + now;
	const u32 seconds = time / 1s;
	const u32 nanoseconds = (time % 1s).count();
	const u16 size = sizeof(ErfHeader) + frame.size();
	const FrameHeader header{seconds, nanoseconds, size, size};
	const ErfHeader erf{
		.time = u64{seconds} << 32 | (u64{nanoseconds} << 32) / std::nano::den,
		.record_size = Be16{size},
		.frame_size = Be16{static_cast<u16>(frame.size())},
	};
	std::fwrite(&header, sizeof(header), 1, file_);
	std::fwrite(&erf, sizeof(erf), 1, file_);
	std::fwrite(frame.data(), frame.size(), 1, file_);
}

} // namespace ridge::model
