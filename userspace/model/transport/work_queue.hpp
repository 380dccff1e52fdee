// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Work requests as the transport sees them, and the queues of each chip that supply them.
#pragma once

#include <span>
#include <vector>

#include "model/transport/host.hpp"

namespace ridge::model {

// A queue's buffer, through the card's translation, or its doorbell record. A read outside it fails.
class QueueMemory {
public:
	virtual ~QueueMemory() = default;
	virtual bool read(u64 offset, std::span<u8> into) = 0;
};

// One scatter or gather entry.
struct Segment {
	u64 address = 0; // For inline data, its offset in the request's inline_data.
	u32 length = 0;
	u32 key = 0;
	bool is_inline = false;
};

struct SendRequest {
	u32 wqe = 0;
	Syndrome fault = Syndrome::none; // Set if the descriptor is malformed.
	Operation operation = Operation::nop;
	bool signaled = false;
	bool solicited = false;
	bool fence = false;
	bool force_loopback = false;
	u32 immediate = 0;
	std::vector<Segment> segments{};
	std::vector<u8> inline_data{};

	// RDMA and atomics.
	u64 remote_address = 0;
	u32 rkey = 0;
	u64 swap_or_add = 0;
	u64 compare = 0;

	// Datagrams. An mlx request has only the path's dlid and service level.
	Path path{};
	QpNumber remote_qp{};
	u32 qkey = 0;
	bool ip_checksum = false;
	bool transport_checksum = false;
	u32 segment_size = 0;		  // For segmented_send: the most payload in one datagram,
	std::vector<u8> segment_header{}; // and the headers that each starts with.

	// mlx requests.
	bool vl15 = false;
	bool keep_source_lid = false;
};

struct ReceiveRequest {
	u32 wqe = 0;
	Syndrome fault = Syndrome::none;
	std::vector<Segment> segments{};
};

class SendQueue {
public:
	virtual ~SendQueue() = default;

	// The next request that software has posted, if there is one.
	virtual std::optional<SendRequest> take() = 0;
	// The oldest request taken has finished, with or without a completion.
	virtual void retire() {}
};

class ReceiveQueue {
public:
	virtual ~ReceiveQueue() = default;

	virtual std::optional<ReceiveRequest> take() = 0;
	// How many requests are posted and not yet taken.
	virtual u32 available() = 0;
};

} // namespace ridge::model
