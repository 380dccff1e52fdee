// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What the driver counts for each queue. The interface keeps it, so that it outlives the queues.
#pragma once

#include "ridge/hw/types.hpp"

namespace ridge::net {

// It has one writer at a time, and any reader.
class Count {
public:
	void operator+=(u64 amount) { value_ += amount; }
	void operator++() { ++value_; }
	u64 value() const { return __atomic_load_n(&value_, __ATOMIC_RELAXED); }

private:
	u64 value_ = 0;
};

struct SendCounts {
	Count packets, bytes;
	Count dropped;
	Count segmented, checksummed;
	Count batched; // Left to a later frame's doorbell.
	Count stops, wakes;
};

struct ReceiveCounts {
	Count packets, bytes;
	Count dropped; // For want of memory.
	Count errors;
	Count checked, unchecked;
	Count allocations, failed_allocations;
	Count xdp_dropped, xdp_redirected, xdp_not_redirected, xdp_sent, xdp_not_sent;
};

// No two channels share a cache line.
struct alignas(64) ChannelCounts {
	SendCounts sent;
	ReceiveCounts received;
};

} // namespace ridge::net
