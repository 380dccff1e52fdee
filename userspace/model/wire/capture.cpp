// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/wire/capture.hpp"

#include <algorithm>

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

constexpr u8 erf_ethernet = 2;	  // two bytes of padding, then the frame and its FCS
constexpr u8 erf_infiniband = 21; // from the LRH to the VCRC
constexpr u16 erf_ethernet_padding = 2;

struct ErfHeader {
	u64 time; // in 2^-32 seconds, and little-endian like the hosts that the model runs on
	u8 type;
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
	write(erf_infiniband, encode(packet), now);
}

void Capture::record(const ethernet::Frame &frame, Time now) const
{
	std::vector<u8> bytes(erf_ethernet_padding);
	std::ranges::copy(frame, std::back_inserter(bytes));
	std::ranges::copy(ethernet::fcs_of(frame), std::back_inserter(bytes));
	write(erf_ethernet, bytes, now);
}

void Capture::write(u8 erf_type, std::span<const u8> frame, Time now) const
{
	const u16 padding = erf_type == erf_ethernet ? erf_ethernet_padding : 0;
	const Duration time = epoch_ + now;
	const u32 seconds = time / 1s;
	const u32 nanoseconds = (time % 1s).count();
	const u16 size = sizeof(ErfHeader) + frame.size();
	const FrameHeader header{seconds, nanoseconds, size, size};
	const ErfHeader erf{
		.time = u64{seconds} << 32 | (u64{nanoseconds} << 32) / std::nano::den,
		.type = erf_type,
		.record_size = Be16{size},
		.frame_size = Be16{static_cast<u16>(frame.size() - padding)},
	};
	std::fwrite(&header, sizeof(header), 1, file_);
	std::fwrite(&erf, sizeof(erf), 1, file_);
	std::fwrite(frame.data(), frame.size(), 1, file_);
}

} // namespace ridge::model
