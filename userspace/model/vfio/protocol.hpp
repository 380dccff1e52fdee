// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The vfio-user messages that the model takes, as in QEMU's docs/interop/vfio-user.rst.
// Those that <linux/vfio.h> declares in the same form are used from there.
#pragma once

#include "ridge/hw/types.hpp"

namespace ridge::model::vfio {

enum class Request : u16 {
	version = 1,
	dma_map = 2,
	dma_unmap = 3,
	device_info = 4,
	region_info = 5,
	interrupt_info = 7,
	set_interrupts = 8,
	region_read = 9,
	region_write = 10,
	reset = 13,
};

struct Header {
	static constexpr u32 type_mask = 0xf;
	static constexpr u32 reply = 1;
	static constexpr u32 no_reply = 0x10;
	static constexpr u32 failed = 0x20;

	u16 id;
	Request request;
	u32 size; // with this header
	u32 flags;
	u32 error;
};

// JSON with a terminating NUL follows.
struct Version {
	u16 major;
	u16 minor;
};

struct DmaMap {
	u32 argsz;
	u32 flags;
	u64 file_offset;
	u64 address;
	u64 size;
};

struct DmaUnmap {
	u32 argsz;
	u32 flags;
	u64 address;
	u64 size;
};

struct DeviceInfo {
	u32 argsz;
	u32 flags;
	u32 regions;
	u32 interrupts;
};

struct SetInterrupts {
	u32 argsz;
	u32 flags;
	u32 index;
	u32 start;
	u32 count;
};

// The data follows.
struct RegionAccess {
	u64 offset;
	u32 region;
	u32 count;
};

inline constexpr u32 max_descriptors = 16;
inline constexpr u32 max_access_size = 4096;
inline constexpr u32 max_message_size = 2 * max_access_size;

} // namespace ridge::model::vfio
