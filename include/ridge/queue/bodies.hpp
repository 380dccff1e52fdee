// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Send WQEs, apart from their first segment.
//
// A send WQE is a row of segments: the first, then those that its opcode or transport needs, then its data.
// A Body writes all but the first into the ring, and notes in a Draft what the first must say. The format's
// Sender then writes that one, which gives the WQE to the card. A Body that refuses a request has written
// nothing that the card would trust.
#pragma once

#include "ridge/queue/completion_ring.hpp"
#include "ridge/queue/payload.hpp"

namespace ridge::queue {

// A send WQE that lacks only its first segment.
struct Draft {
	template <class Segment> RIDGE_HOT void append(const Segment &segment)
	{
		put(wqe + size, segment);
		size += sizeof(Segment);
	}

	u8 *wqe;
	hw::SendOpcode opcode;
	Be32 flags;
	u32 size = first_segment_size;
	Be32 immediate{0};
	bool fence = false;
	// The card can start on it without fetching any data.
	bool is_self_contained = false;
	bool has_long_lso_header = false;
	u8 frame_priority = 0; // of QP1 on Ethernet
};

template <class Env, class Hardware>
RIDGE_HOT bool write_inline(SendQueue<Env> &queue, const typename Env::SendRequest &request, Draft &draft)
{
	if constexpr (Env::is_user_space) {
		auto entries = entries_of(request);
		const u64 bytes = measure(entries).bytes;
		if (bytes > queue.max_inline ||
		    inline_end(Hardware::format, draft.size, bytes) > queue.max_size) [[unlikely]]
			return false;
		PayloadWriter<Env, Hardware::format>{draft.wqe}.inline_data(draft.size, entries, bytes);
		draft.size = inline_end(Hardware::format, draft.size, bytes);
		draft.is_self_contained |= bytes != 0;
		return true;
	}
	return false;
}

// Appends the request's data at draft.size.
template <class Env, class Hardware>
RIDGE_HOT bool write_data(SendQueue<Env> &queue, const typename Env::SendRequest &request, Draft &draft)
{
	if (request.send_flags & send_flag::inline_data)
		return write_inline<Env, Hardware>(queue, request, draft);

	PayloadWriter<Env, Hardware::format> payload{draft.wqe};
	auto entries = entries_of(request);
	if (is_simple(entries) && draft.size < queue.max_size) [[likely]] {
		payload.segment(draft.size, Piece{entries[0]});
		draft.size += entry_size;
		return true;
	}

	const Extent extent = measure(entries);
	draft.size += extent.segments * entry_size;
	if (!extent.is_valid || draft.size > queue.max_size) [[unlikely]]
		return false;
	payload.gather(draft.size, entries);
	return true;
}

// The body of an RC, UC, XRC or raw WQE. Its segments all lie in the first block, which needs no stamp.
template <class Env, class Hardware> class ConnectedBody {
	using Request = typename Env::SendRequest;
	using Opcode = hw::SendOpcode;
	using Control = hw::connectx::ControlSegment;

public:
	static constexpr bool has_rdma = true;

	// All that precedes the data of a send of any kind, an RDMA write or an RDMA read.
	RIDGE_HOT static void write_header(const Request &request, Draft &draft)
	{
		if (draft.opcode == Opcode::send_invalidate)
			draft.immediate = Be32{key_to_invalidate(request)};
		else if (draft.opcode != Opcode::send && draft.opcode != Opcode::send_immediate)
			append_remote(draft, Env::remote_memory(request));
	}

	RIDGE_HOT static bool write(SendQueue<Env> &queue, const Request &request, Draft &draft)
	{
		if constexpr (HasUserRequests<Env> && Hardware::traits.has_extended_requests) {
			if (queue.transport == Transport::xrc)
				draft.flags = draft.flags |
					      Be32{Control::remote_srq.encode(Env::remote_srq(request))};
			else if (queue.transport == Transport::raw && !describe_frame(request, draft))
				return false;
		}
		return append_segments(request, draft) && write_data<Env, Hardware>(queue, request, draft);
	}

	static constexpr u32 registration_size =
		first_segment_size + sizeof(hw::connectx::FastRegisterSegment);

	RIDGE_HOT static void write_registration(const Request &request, Draft &draft)
	{
		using Segment = hw::connectx::FastRegisterSegment;
		const Registration region = Env::registration(request);
		u8 *at = draft.wqe + first_segment_size;
		put(at, Be32{remote_rights<Segment>(region.access) | Segment::local_read.mask |
			     Segment::local_write.encode(region.access & access::local_write)});
		put(at, Segment::key, region.key);
		put(at + Segment::page_list.offset, Be64{raw(region.page_list)});
		put(at, Segment::start, region.address);
		put(at, Segment::length, region.length);
		put(at, Segment::first_byte_offset, 0);
		put(at, Segment::log_page_size, region.log_page_size);
		put(at, Segment::reserved, 0);
		draft.flags = draft.flags | Be32{Control::strong_order.mask};
		draft.size = registration_size;
	}

private:
	// Only by the MAC in its WQE does a frame reach another QP of its own port (rule 56).
	static bool describe_frame(const Request &request, Draft &draft)
	{
		using Frame = hw::connectx::eth::ControlSegment;
		if (request.num_sge == 0)
			return false;
		const Piece first{*request.sg_list};
		const hw::roce::Mac mac =
			first.length() < hw::roce::mac_size
				? 0
				: hw::roce::mac_at(reinterpret_cast<const u8 *>(first.address()));
		draft.flags =
			draft.flags | Be32{Frame::no_icrc.mask | Frame::loopback_mac_high.encode(mac >> 32)};
		draft.immediate = Be32{static_cast<u32>(mac)};
		return true;
	}

	RIDGE_HOT static bool append_segments(const Request &request, Draft &draft)
	{
		// What a read or an atomic fetches needs a buffer.
		const bool is_inline = request.send_flags & send_flag::inline_data && request.num_sge != 0;
		switch (draft.opcode) {
		case Opcode::send:
		case Opcode::send_immediate:
			return true;
		case Opcode::send_invalidate:
			draft.immediate = Be32{key_to_invalidate(request)};
			return true;
		case Opcode::rdma_write:
		case Opcode::rdma_write_immediate:
			append_remote(draft, Env::remote_memory(request));
			draft.is_self_contained = request.num_sge == 0;
			return true;
		case Opcode::rdma_read:
			append_remote(draft, Env::remote_memory(request));
			draft.is_self_contained = true;
			return !is_inline;
		case Opcode::local_invalidate:
		case Opcode::bind_window:
		case Opcode::fast_register:
			draft.flags = draft.flags | Be32{Control::strong_order.mask};
			return append_key_change(request, draft);
		default:
			append_atomic(request, draft);
			return !is_inline;
		}
	}

	// Both APIs keep it where the immediate data would be, but in host order.
	RIDGE_HOT static u32 key_to_invalidate(const Request &request)
	{
		return Env::immediate(request).stored();
	}

	RIDGE_HOT static void append_remote(Draft &draft, RemoteMemory remote)
	{
		using Segment = hw::RemoteAddressSegment;
		u8 *at = draft.wqe + draft.size;
		put(at, Segment::address, remote.address);
		put(at, Segment::rkey, remote.key);
		put(at, Segment::reserved, 0);
		draft.size += sizeof(Segment);
	}

	RIDGE_HOT static void append_atomic(const Request &request, Draft &draft)
	{
		using Plain = hw::AtomicSegment;
		using Masked = hw::connectx::MaskedAtomicSegment;
		const AtomicOperands operands = Env::atomic_operands(request);
		AtomicMasks masks{};
		if constexpr (HasKernelRequests<Env>) {
			if (draft.opcode == Opcode::masked_compare_swap ||
			    draft.opcode == Opcode::masked_fetch_add)
				masks = Env::atomic_masks(request);
		}

		append_remote(draft, operands.target);
		u8 *at = draft.wqe + draft.size;
		const bool swaps =
			draft.opcode == Opcode::compare_swap || draft.opcode == Opcode::masked_compare_swap;
		put(at, Plain::swap_or_add, swaps ? operands.swap : operands.compare_or_add);
		put(at, Plain::compare, swaps ? operands.compare_or_add : masks.compare_or_add);
		if (draft.opcode == Opcode::masked_compare_swap) {
			put(at, Masked::swap_mask, masks.swap);
			put(at, Masked::compare_mask, masks.compare_or_add);
		}
		draft.size += draft.opcode == Opcode::masked_compare_swap ? sizeof(Masked) : sizeof(Plain);
	}

	RIDGE_HOT static bool append_key_change(const Request &request, Draft &draft)
	{
		if constexpr (Hardware::traits.has_extended_requests) {
			using Invalidation = hw::connectx::LocalInvalidateSegment;
			if (draft.opcode == Opcode::local_invalidate) {
				draft.append(
					Invalidation{}.set(Invalidation::key, key_to_invalidate(request)));
				return true;
			}
			if constexpr (HasKernelRequests<Env>) {
				if (draft.opcode == Opcode::fast_register) {
					write_registration(request, draft);
					return true;
				}
			}
			if constexpr (HasUserRequests<Env>) {
				if (const auto binding = Env::binding(request)) {
					draft.append(segment_for(*binding));
					return true;
				}
			}
		}
		return false;
	}

	// For the segment's first dword.
	template <class Segment> RIDGE_HOT static u32 remote_rights(u32 rights)
	{
		return Segment::atomic.encode(rights & access::remote_atomic) |
		       Segment::remote_write.encode(rights & access::remote_write) |
		       Segment::remote_read.encode(rights & access::remote_read);
	}

	RIDGE_HOT static auto segment_for(const WindowBinding &window)
	{
		using Segment = hw::connectx::BindSegment;
		Segment segment{};
		segment.dwords[0] = Be32{remote_rights<Segment>(window.access)};
		return segment.set(Segment::type_2, window.is_type_2)
			.set(Segment::zero_based, window.access & access::zero_based)
			.set(Segment::window_key, window.window_key)
			.set(Segment::region_key, window.region_key)
			.set(Segment::start, window.address)
			.set(Segment::length, window.length);
	}
};

// The body of a UD WQE.
template <class Env, class Hardware> class DatagramBody {
	using Request = typename Env::SendRequest;
	using Segment = hw::DatagramSegment;

public:
	static constexpr bool has_rdma = false;

	RIDGE_HOT static void write_header(const Request &request, Draft &draft)
	{
		Destination to = Env::destination(request);
		u8 *at = draft.wqe + draft.size;
		using Link = hw::connectx::eth::DatagramLink;
		put(at, Segment::qkey, to.qkey);
		put(at, Segment::destination_qp, to.qp);
		Hardware::put_address(at, to.handle);
		put(at + Link::offset, Hardware::traits.has_ethernet ? to.handle.link : Link{});
		draft.size += sizeof(Segment);
	}

	RIDGE_HOT static bool write(SendQueue<Env> &queue, const Request &request, Draft &draft)
	{
		write_header(request, draft);
		if constexpr (HasKernelRequests<Env> && Hardware::traits.has_extended_requests) {
			if (draft.opcode == hw::SendOpcode::lso)
				return write_large_send(queue, request, draft);
		}
		return write_data<Env, Hardware>(queue, request, draft);
	}

private:
	RIDGE_HOT static bool write_large_send(SendQueue<Env> &queue, const Request &request, Draft &draft)
	{
		using Lso = hw::connectx::LsoSegment;
		const LargeSend send = Env::large_send(request);
		if (send.header_size > queue.max_size || !Lso::mss.fits(send.mss))
			return false;

		const u32 start = draft.size, size = align_up(sizeof(Lso) + send.header_size, hw::wqe_unit);
		draft.size += size;
		draft.has_long_lso_header = size > hw::connectx::wqe_block_size;
		if (!write_data<Env, Hardware>(queue, request, draft))
			return false;
		PayloadWriter<Env, Hardware::format>{draft.wqe}.lso_segment(start, send);
		return true;
	}
};

} // namespace ridge::queue
