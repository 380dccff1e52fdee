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
	u32 link_type = 247; // LINKTYPE_INFINIBAND: from the LRH to the VCRC
};

struct FrameHeader {
	u32 seconds;
	u32 nanoseconds;
	u32 captured_size;
	u32 size;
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
	const u32 size = frame.size();
	const FrameHeader header{static_cast<u32>(time / 1s), static_cast<u32>((time % 1s).count()), size,
				 size};
	std::fwrite(&header, sizeof(header), 1, file_);
	std::fwrite(frame.data(), size, 1, file_);
}

} // namespace ridge::model
