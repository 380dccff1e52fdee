// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The size and place of each queue in its buffer. For user queues these rules are part of the uverbs ABIs:
// the kernel and the provider each apply them, and must agree.
//
// A program states a *demand*. Each WQE of a ring gets the same room, its *stride*: the least power of two
// that holds the largest request demanded. A ring's *depth* is its number of WQEs, and its *capacity* the
// number that may be in use at once. What is granted is all that the stride and depth allow, within the
// device's limits, so a program may demand it again.
#pragma once

#include <optional>

#include "ridge/hw/connectx/wqe.hpp"
#include "ridge/hw/cqe.hpp"
#include "ridge/hw/infinihost/wqe.hpp"
#include "ridge/queue/format.hpp"
#include "ridge/queue/memory.hpp"

namespace ridge::queue {

// `management` is QP0 and QP1, `xrc` the sending end, and `raw` has whole Ethernet frames.
enum class Transport : u8 { rc, uc, ud, management, xrc, raw };

// Of one kind of queue, as the device reports them to consumers.
struct Limits {
	Format format;
	u32 max_requests;
	u32 max_entries;
	u32 max_wqe_size = hw::max_wqe_size;
};

struct QpDemand {
	Transport transport;
	u32 send_requests;
	u32 receive_requests;
	u32 send_entries;
	u32 receive_entries;
	u32 inline_bytes;
	bool uses_srq; // or has no receive queue at all
	// A kernel consumer's QP, which may post the requests that only the kernel has.
	bool is_privileged = false;
	bool uses_lso = false;
};

struct RingGeometry {
	u32 depth; // WQEs in the buffer; in a QP, 0 or a power of two
	u32 log_stride;
	u32 offset;
	u32 capacity; // requests that may be outstanding
	u32 max_entries;
	bool is_shared = false;

	constexpr u32 bytes() const { return depth << log_stride; }
	constexpr u32 log_depth() const { return depth ? std::countr_zero(depth) : 0; }
	// Words of bookkeeping: each request's ID, and in an SRQ a link too. Never 0.
	constexpr u32 id_count() const { return is_shared ? 2 * depth : depth ? depth : 1; }
};

struct QpGeometry {
	Transport transport;
	RingGeometry send;
	RingGeometry receive;
	u32 max_send_size;
	u32 max_inline;
	u32 headers_offset; // InfiniHost's QP0 and QP1: one slot of packet headers for each send WQE
	u32 bytes;
	bool is_privileged;

	constexpr u32 id_count() const { return send.id_count() + receive.id_count(); }
};

struct CqGeometry {
	u32 depth; // a power of two
	u32 entry_size;

	constexpr u32 bytes() const { return depth * entry_size; }
	// A 64-byte entry has the CQE in its second half, and any other size at its start.
	constexpr u32 cqe_offset() const { return entry_size == 2 * hw::cqe_size ? hw::cqe_size : 0; }
	// One entry stays free, or the card would take a full queue for an overrun.
	constexpr u32 capacity() const { return depth - 1; }
};

// Ethernet with a tag, IPv6, UDP, BTH, DETH and immediate data.
inline constexpr u32 max_packet_headers_size = 90;
inline constexpr u32 packet_headers_slot = std::bit_ceil(max_packet_headers_size);

inline constexpr u32 entry_size = sizeof(hw::DataSegment);
inline constexpr u32 first_segment_size = hw::wqe_unit;
inline constexpr u32 min_log_send_stride = 6;

// Where inline data that starts at offset `start` of a WQE ends, padding included.
constexpr u32 inline_end(Format format, u32 start, u32 bytes)
{
	constexpr u32 header = sizeof(hw::InlineSegment), block = hw::connectx::wqe_block_size;
	if (bytes == 0)
		return start;
	// A card that prefetches needs a segment for each block that the data touches.
	const u32 segments = traits_of(format).prefetches_sends
				     ? (start % block + bytes + block - header - 1) / (block - header)
				     : 1;
	return align_up(start + bytes + segments * header, hw::wqe_unit);
}

// The WQEs that ConnectX keeps unused, so that it never prefetches one that is being rewritten.
constexpr u32 send_headroom(u32 log_stride)
{
	return (hw::connectx::send_prefetch_size >> log_stride) + 1;
}

namespace sizing {

constexpr u32 least(u32 one, u32 other)
{
	return one < other ? one : other;
}

constexpr u32 greatest(u32 one, u32 other)
{
	return one < other ? other : one;
}

constexpr u32 log_stride_for(u32 bytes, u32 min_log)
{
	return greatest(std::countr_zero(std::bit_ceil(bytes)), min_log);
}

constexpr u32 depth_for(u32 requests)
{
	return requests ? std::bit_ceil(requests) : 0;
}

// The part of a send WQE that is not the consumer's data.
constexpr u32 send_overhead(Format format, Transport transport)
{
	if (transport == Transport::raw)
		return first_segment_size;
	if (transport == Transport::ud)
		return first_segment_size + sizeof(hw::DatagramSegment);
	if (transport != Transport::management)
		return first_segment_size + sizeof(hw::RemoteAddressSegment);
	const u32 headers_end = traits_of(format).inlines_packet_headers
					? inline_end(format, first_segment_size, max_packet_headers_size)
					: first_segment_size + entry_size;
	return headers_end + entry_size;
}

// With room for the kernel's larger requests: masked atomics, fast registration, and LSO headers.
constexpr u32 send_overhead(Format format, const QpDemand &demand)
{
	constexpr u32 lso_room = 128;
	const u32 usual = send_overhead(format, demand.transport);
	if (!traits_of(format).has_extended_requests)
		return usual;
	if (demand.transport == Transport::rc && demand.is_privileged)
		return usual + sizeof(hw::connectx::MaskedAtomicSegment);
	return demand.transport == Transport::ud && demand.uses_lso ? usual + lso_room : usual;
}

// The smallest stride also holds an atomic request, a bind or an invalidation.
constexpr u32 send_size(Format format, const QpDemand &demand)
{
	const u32 overhead = send_overhead(format, demand);
	// The mthca ABI leaves room for one entry even if none is wanted.
	// So does ConnectX's stock driver, in a kernel QP.
	const bool may_be_empty = !traits_of(format).links_wqes && !demand.is_privileged;
	const u32 entries = greatest(demand.send_entries, may_be_empty ? 0 : 1);
	return greatest(overhead + entries * entry_size, inline_end(format, overhead, demand.inline_bytes));
}

constexpr bool within(const Limits &limits, const QpDemand &demand)
{
	return greatest(demand.send_requests, demand.receive_requests) <= limits.max_requests &&
	       greatest(demand.send_entries, demand.receive_entries) <= limits.max_entries &&
	       demand.inline_bytes <= limits.max_wqe_size;
}

// The most inline data between `overhead` and the end of a WQE of `size` bytes.
constexpr u32 inline_room(Format format, u32 overhead, u32 size)
{
	constexpr u32 block = hw::connectx::wqe_block_size;
	if (size <= overhead)
		return 0;
	const u32 segments =
		traits_of(format).prefetches_sends ? align_up(size, block) / block - overhead / block : 1;
	return size - overhead - segments * sizeof(hw::InlineSegment);
}

// A QP whose send WQEs have the given stride, and which has no rings yet.
constexpr QpGeometry with_send_stride(const Limits &limits, const QpDemand &demand, u32 log_stride)
{
	QpGeometry qp{};
	qp.transport = demand.transport;
	qp.is_privileged = demand.is_privileged;
	qp.send.log_stride = log_stride;
	qp.max_send_size = least(1U << log_stride, least(limits.max_wqe_size, hw::max_wqe_size));

	const u32 overhead = least(send_overhead(limits.format, demand), qp.max_send_size);
	qp.send.max_entries = least((qp.max_send_size - overhead) / entry_size, limits.max_entries);
	if (demand.transport != Transport::management)
		qp.max_inline = inline_room(limits.format, overhead, qp.max_send_size);
	return qp;
}

constexpr QpGeometry lay_out_connectx(const Limits &limits, const QpDemand &demand, u32 depth, u32 log_stride)
{
	QpGeometry qp = with_send_stride(limits, demand, log_stride);
	qp.send.depth = depth;
	qp.send.capacity = least(depth - least(send_headroom(log_stride), depth), limits.max_requests);

	// The card needs at least one receive WQE of one entry, unless there is an SRQ.
	if (!demand.uses_srq) {
		const u32 entries = std::bit_ceil(demand.receive_entries);
		qp.receive.depth = std::bit_ceil(demand.receive_requests);
		qp.receive.log_stride = std::countr_zero(entries * entry_size);
		qp.receive.capacity = least(qp.receive.depth, limits.max_requests);
		qp.receive.max_entries = least(entries, limits.max_entries);
	}

	if (qp.receive.log_stride > qp.send.log_stride)
		qp.send.offset = qp.receive.bytes();
	else
		qp.receive.offset = qp.send.bytes();
	qp.bytes = qp.send.bytes() + qp.receive.bytes();
	return qp;
}

constexpr std::optional<QpGeometry> lay_out_infinihost(const Limits &limits, const QpDemand &demand,
						       u32 log_stride)
{
	const u32 receive_size = first_segment_size + demand.receive_entries * entry_size;
	if (receive_size > limits.max_wqe_size)
		return std::nullopt;

	// Tavor never learns a ring's depth, so ours can be a power of two. The capacity cannot: the mthca
	// provider takes it for the depth of its own ring.
	const auto size = [&](RingGeometry &ring, u32 requests) {
		ring.depth = depth_for(requests);
		ring.capacity = traits_of(limits.format).knows_depths ? ring.depth : requests;
	};
	QpGeometry qp = with_send_stride(limits, demand, log_stride);
	size(qp.send, demand.send_requests);
	size(qp.receive, demand.receive_requests);

	qp.receive.log_stride = log_stride_for(receive_size, hw::infinihost::log_wqe_alignment);
	const u32 room = least(1U << qp.receive.log_stride, limits.max_wqe_size) - first_segment_size;
	qp.receive.max_entries = least(room / entry_size, limits.max_entries);

	qp.send.offset = align_up(qp.receive.bytes(), 1U << log_stride);
	qp.bytes = qp.send.offset + qp.send.bytes();
	if (demand.transport == Transport::management) {
		qp.headers_offset = align_up(qp.bytes, packet_headers_slot);
		qp.bytes = qp.headers_offset + qp.send.depth * packet_headers_slot;
	}
	return qp;
}

} // namespace sizing

// Each of these gives nothing if the demand is beyond the limits.

constexpr std::optional<QpGeometry> plan_qp(const Limits &limits, const QpDemand &demand)
{
	if (!sizing::within(limits, demand))
		return std::nullopt;
	const u32 send_size = sizing::send_size(limits.format, demand);
	const u32 log_stride = sizing::log_stride_for(send_size, min_log_send_stride);
	const u32 max_size = sizing::least(limits.max_wqe_size, hw::max_wqe_size);
	if (traits_of(limits.format).links_wqes)
		return send_size <= max_size ? sizing::lay_out_infinihost(limits, demand, log_stride)
					     : std::nullopt;

	// The largest WQE falls 16 bytes short of its stride. The stock provider overlooks that, so programs
	// demand inline data for the whole stride. They get it, and the post of a WQE that is too large
	// fails.
	if (send_size > (demand.is_privileged ? max_size : std::bit_ceil(max_size)))
		return std::nullopt;
	const u32 depth = std::bit_ceil(demand.send_requests + send_headroom(log_stride));
	QpGeometry qp = sizing::lay_out_connectx(limits, demand, depth, log_stride);
	qp.max_inline = sizing::greatest(qp.max_inline, demand.inline_bytes);
	return qp;
}

// A ConnectX QP whose send ring was sized by a provider, and so cannot be trusted.
constexpr std::optional<QpGeometry> adopt_connectx_qp(const Limits &limits, const QpDemand &demand,
						      u32 log_send_depth, u32 log_send_stride)
{
	const u32 max_depth = limits.max_requests + send_headroom(min_log_send_stride);
	if (demand.receive_requests > limits.max_requests || demand.receive_entries > limits.max_entries ||
	    log_send_depth >= static_cast<u32>(std::bit_width(max_depth)) ||
	    log_send_stride < min_log_send_stride ||
	    log_send_stride > sizing::log_stride_for(limits.max_wqe_size, 0))
		return std::nullopt;
	return sizing::lay_out_connectx(limits, demand, 1U << log_send_depth, log_send_stride);
}

// A ConnectX's WQ, which only receives. It still has a send ring of one block.
constexpr std::optional<QpGeometry> plan_wq(const Limits &limits, u32 requests, u32 entries)
{
	const QpDemand demand{Transport::raw, 0, requests, 0, entries, 0, false};
	return adopt_connectx_qp(limits, demand, 0, min_log_send_stride);
}

constexpr std::optional<RingGeometry> plan_srq(const Limits &limits, u32 requests, u32 entries)
{
	if (requests > limits.max_requests || entries > limits.max_entries)
		return std::nullopt;

	constexpr u32 connectx_min_log_stride = 5;
	const Traits &traits = traits_of(limits.format);
	RingGeometry srq{};
	srq.is_shared = true;
	// One WQE is always left as the tail of the free list.
	srq.depth = traits.knows_depths ? std::bit_ceil(requests + 1) : requests + 1;
	srq.capacity = srq.depth - 1;
	srq.max_entries = sizing::greatest(entries, 1);
	srq.log_stride = sizing::log_stride_for(first_segment_size + entries * entry_size,
						traits.links_wqes ? hw::infinihost::log_wqe_alignment
								  : connectx_min_log_stride);
	if (traits.reads_whole_stride && 1U << srq.log_stride > limits.max_wqe_size)
		return std::nullopt;
	return srq;
}

// The highest level at which an SRQ may be armed. On Tavor ib_mthca counts the spare WQE too.
constexpr u32 max_srq_limit(Format format, const RingGeometry &srq)
{
	return traits_of(format).knows_depths ? srq.capacity : srq.depth;
}

constexpr std::optional<CqGeometry> plan_cq(u32 max_completions, u32 completions, u32 cqe_size)
{
	if (completions == 0 || completions > max_completions)
		return std::nullopt;
	return CqGeometry{std::bit_ceil(completions + 1), cqe_size};
}

} // namespace ridge::queue
