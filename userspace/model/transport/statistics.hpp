// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The counts that a driver can ask the firmware for. They start again at each reset.
#pragma once

#include <map>

#include "ridge/hw/cqe.hpp"

namespace ridge::model {

struct TransportErrors {
	// Error completions. The receiving side also counts here the requests that it has refused.
	std::map<hw::Syndrome, u32> sending;
	std::map<hw::Syndrome, u32> receiving;

	u32 rnr_naks_sent = 0;
	u32 rnr_naks_received = 0;
	u32 sequence_naks_sent = 0;
	u32 sequence_naks_received = 0;
	u32 duplicate_requests = 0;
	u32 ack_timeouts = 0;
	u32 datagrams_dropped = 0;
};

// The traffic of the QPs that name one counter set. Bytes run from the LRH to the ICRC.
struct CounterSet {
	struct Flow {
		u64 packets = 0;
		u64 bytes = 0;
	};

	Flow sent;
	Flow received;
};

} // namespace ridge::model
