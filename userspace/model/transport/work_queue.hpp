// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Work requests as the transport sees them, and the queues of each chip that supply them.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "model/core/bytes.hpp"
#include "model/transport/host.hpp"

namespace ridge::model {

// A queue's buffer, through the card's translation, or its doorbell record. A read outside it fails.
class QueueMemory {
public:
	virtual ~QueueMemory() = default;
	virtual bool read(u64 offset, std::span<u8> into) = 0;

	// What is read next is at least as new, as an owner bit or a counter needs.
	template <class T> std::optional<T> load(u64 offset)
	{
		T record;
		const bool found = read(offset, writable_bytes_of(record));
		std::atomic_thread_fence(std::memory_order_acquire);
		return found ? std::optional{record} : std::nullopt;
	}
};

struct RingShape {
	unsigned log_entries = 0;
	unsigned log_stride = 4; // of bytes: the context's field plus 4

	u32 entries() const { return 1U << log_entries; }
	u32 stride() const { return 1U << log_stride; }
	u64 size() const { return u64{entries()} << log_stride; }
	u64 offset_of(u32 counter) const { return u64{counter & (entries() - 1)} << log_stride; }
};

// One ring in a buffer that it may share with another.
struct RingMemory {
	std::shared_ptr<QueueMemory> buffer;
	u64 start;
	RingShape shape;

	u64 offset_of(u32 counter) const { return start + shape.offset_of(counter); }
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
	u32 immediate = 0;	// or the key that the peer is to invalidate
	SrqNumber remote_srq{}; // xrc
	KeyChange key_change{};
	std::vector<Segment> segments{};
	std::vector<u8> inline_data{};

	// RDMA and atomics.
	u64 remote_address = 0;
	u32 rkey = 0;
	u64 swap_or_add = 0;
	u64 compare = 0;
	u64 swap_or_add_mask = 0; // For an addition, the top bit of each field.
	u64 compare_mask = 0;

	// Datagrams. An mlx request has only the path's dlid and service level.
	Path path{};
	PdNumber path_pd{};
	QpNumber remote_qp{};
	u32 qkey = 0;
	bool inner_ip_checksum = false; // within a tunnel
	bool inner_transport_checksum = false;
	bool ip_checksum = false;
	bool transport_checksum = false;
	u32 segment_size = 0;		  // For segmented_send: the most payload in one datagram,
	std::vector<u8> segment_header{}; // and the headers that each starts with.

	// mlx requests.
	bool vl15 = false;
	bool keep_source_lid = false;

	// Ethernet frames, also those of an mlx request.
	std::optional<ethernet::Tag> tag{}; // to insert
	ethernet::Mac loopback_mac = 0;
};

struct ReceiveRequest {
	u32 wqe = 0;
	Syndrome fault = Syndrome::none;
	std::vector<Segment> segments{};
	std::optional<SrqNumber> srq{}; // The transport notes where it took the request from.
};

class WorkQueue {
public:
	virtual ~WorkQueue() = default;

	// A request has finished; a QP's own queues hear of them in order. The queue may amend the
	// completion, or return false if an earlier completion stands for this one too.
	virtual bool retire(Completion & /*completion*/) { return true; }
};

class SendQueue : public WorkQueue {
public:
	// The next request that software has posted, if there is one.
	virtual std::optional<SendRequest> take() = 0;
};

class ReceiveQueue : public WorkQueue {
public:
	virtual std::optional<ReceiveRequest> take() = 0;
	// How many requests are posted and not yet taken.
	virtual u32 available() = 0;
};

} // namespace ridge::model
