// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Ridge's extension of the mlx4 and mthca uverbs ABIs. It is negotiated when a context is created: the
// provider sends an Offer as its part of the request, and finds an Acceptance behind the stock answer.
//
// A stock provider sends nothing and is told nothing. A stock module ignores the offer and writes only its
// own answer, so a provider that has zeroed the acceptance reads "no extension" there.
#pragma once

#include "ridge/hw/types.hpp"

namespace ridge::extension {

inline constexpr u32 magic = 0x52494447; // "RIDG"
// Each side sends the newest version that it knows, and the lower one holds. Versions only add.
inline constexpr u32 version = 1;

namespace feature {

// The page at liveness_page_offset can be mapped, read-only. It starts with a Liveness.
inline constexpr u32 liveness_page = 1;

// The kernel owns the context's queues, and the process posts, polls, arms and makes address handles by
// the generic uverbs commands. It maps no doorbell page, and its requests to create or resize a CQ, an SRQ
// or a QP have no driver part. Only ConnectX has it, for RC and UD QPs, and with no inline data.
inline constexpr u32 kernel_data_path = 2;

// An mthca request to create a QP may end with a QpBuffer. That spares the process a region for each QP.
inline constexpr u32 qp_buffers = 4;

} // namespace feature

struct Offer {
	u32 magic;
	u32 version;
	u32 wanted; // Features. Those that the module or the card lacks are left out of the acceptance.
	u32 reserved;
};

struct Acceptance {
	u32 magic;
	u32 version;
	u32 granted;
	u32 reserved;
};

// The driver's part of the answer, to a request that had an Offer.
struct Answer {
	u8 stock[16]; // Starts with the answer of the stock ABI.
	Acceptance acceptance;
};

struct QpBuffer {
	// It starts a page. The module pins and registers the buffer, and ignores the request's key. If this
	// is 0, the key holds.
	u64 address;
};

// In pages, for mmap(). Stock mthca maps its doorbells at any offset, so use it only if it was granted.
inline constexpr u32 liveness_page_offset = 16;

struct Liveness {
	// 1 until the card can write no more completions, and then 0 for good.
	u32 is_alive;
};

} // namespace ridge::extension
