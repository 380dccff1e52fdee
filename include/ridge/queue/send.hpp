// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Send WQEs, apart from their first segment, which each format writes in its own way.
#pragma once

#include "ridge/queue/payload.hpp"
#include "ridge/queue/state.hpp"

namespace ridge::queue {

// A send WQE that lacks only its first segment.
struct Draft {
	u8 *wqe;
	hw::SendOpcode opcode;
	u32 size;
	Be32 flags;
	Be32 immediate;
	bool fence;
	// The card can start on it without fetching any data.
	bool is_self_contained;
};

constexpr u32 allowed_operations(Transport transport)
{
	const auto through = [](Operation last) { return (2U << raw(last)) - 1; };
	switch (transport) {
	case Transport::rc:
		return through(Operation::fetch_add);
	case Transport::uc:
		return through(Operation::send_immediate);
	default:
		return 1U << raw(Operation::send) | 1U << raw(Operation::send_immediate);
	}
}

constexpr u32 flag_word_index(u32 send_flags)
{
	return (send_flags & (send_flag::signaled | send_flag::solicited)) / send_flag::signaled;
}

template <class Env, class Hardware>
RIDGE_HOT bool write_inline(SendQueue<Env> &queue, const typename Env::SendRequest &request, Draft &draft)
{
	if constexpr (Env::is_user_space) {
		const auto entries = entries_of(request);
		const u64 bytes = entries.size() == 1 ? entries[0].length : measure(entries).bytes;
		if (bytes > queue.max_inline) [[unlikely]]
			return false;
		PayloadWriter<Env, Hardware::format>{draft.wqe}.inline_data(draft.size, entries, bytes);
		draft.size = inline_end(Hardware::format, draft.size, bytes);
		draft.is_self_contained = bytes != 0;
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

	const PayloadWriter<Env, Hardware::format> payload{draft.wqe};
	const auto entries = entries_of(request);
	if (is_simple(entries)) [[likely]] {
		payload.segment(draft.size, entries[0]);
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

// The body of an RC or UC WQE.
template <class Env, class Hardware> class ConnectedBody {
	using Request = typename Env::SendRequest;
	using Opcode = hw::SendOpcode;

public:
	RIDGE_HOT static bool write(SendQueue<Env> &queue, const Request &request, Draft &draft)
	{
		const bool is_inline = request.send_flags & send_flag::inline_data;
		switch (draft.opcode) {
		case Opcode::send:
		case Opcode::send_immediate:
			break;
		case Opcode::rdma_write:
		case Opcode::rdma_write_immediate:
			append_remote(draft, Env::remote_memory(request));
			draft.is_self_contained = request.num_sge == 0;
			break;
		case Opcode::rdma_read:
			if (is_inline)
				return false;
			append_remote(draft, Env::remote_memory(request));
			draft.is_self_contained = true;
			break;
		default:
			if (is_inline)
				return false;
			append_atomic(draft, Env::atomic_operands(request));
		}
		return write_data<Env, Hardware>(queue, request, draft);
	}

private:
	RIDGE_HOT static void append_remote(Draft &draft, RemoteMemory remote)
	{
		using Segment = hw::RemoteAddressSegment;
		u8 *at = draft.wqe + draft.size;
		put(at, Segment::address, remote.address);
		put(at, Segment::rkey, remote.key);
		put(at, Segment::reserved, 0);
		draft.size += sizeof(Segment);
	}

	RIDGE_HOT static void append_atomic(Draft &draft, const AtomicOperands &operands)
	{
		using Segment = hw::AtomicSegment;
		const bool swaps = draft.opcode == Opcode::compare_swap;
		append_remote(draft, operands.target);
		u8 *at = draft.wqe + draft.size;
		put(at, Segment::swap_or_add, swaps ? operands.swap : operands.compare_or_add);
		put(at, Segment::compare, swaps ? operands.compare_or_add : 0);
		draft.size += sizeof(Segment);
	}
};

// The body of a UD WQE.
template <class Env, class Hardware> struct DatagramBody {
	RIDGE_HOT static bool write(SendQueue<Env> &queue, const typename Env::SendRequest &request,
				    Draft &draft)
	{
		const Destination to = Env::destination(request);
		auto segment = Hardware::datagram_segment(to.handle);
		using Segment = decltype(segment);
		put(draft.wqe + draft.size,
		    segment.set(Segment::destination_qp, to.qp).set(Segment::qkey, to.qkey));
		draft.size += sizeof(Segment);
		return write_data<Env, Hardware>(queue, request, draft);
	}
};

// The Writer for post(). A Body fills in a draft, and the format's Sender hands it to the card.
template <class Env, class Hardware, class Body> class SendWriter {
	using Request = typename Env::SendRequest;

public:
	explicit SendWriter(SendQueue<Env> &queue) : queue_(queue), sender_(queue) {}

	RIDGE_HOT bool append(const Request &request)
	{
		const u32 flags = request.send_flags;
		const u32 counter = queue_.head;
		Draft draft{.wqe = queue_.wqe(queue_.slot(counter)),
			    .opcode = hw::SendOpcode::send,
			    .size = first_segment_size,
			    .flags = queue_.flag_words[flag_word_index(flags)],
			    .immediate = Be32{0},
			    .fence = (flags & send_flag::fence) != 0,
			    .is_self_contained = false};
		if (!write_body(request, draft)) [[unlikely]]
			return false;
		queue_.claim(request.wr_id);
		sender_.submit(draft, counter, request.next == nullptr);
		return true;
	}

	RIDGE_HOT void finish() { sender_.finish(); }

private:
	static constexpr std::array opcodes{
		hw::SendOpcode::rdma_write, hw::SendOpcode::rdma_write_immediate,
		hw::SendOpcode::send,	    hw::SendOpcode::send_immediate,
		hw::SendOpcode::rdma_read,  hw::SendOpcode::compare_swap,
		hw::SendOpcode::fetch_add,
	};

	RIDGE_HOT bool write_body(const Request &request, Draft &draft)
	{
		const auto operation = static_cast<Operation>(request.opcode);
		if (request.send_flags & send_flag::ip_checksum) [[unlikely]]
			return false;
		if (raw(operation) >= opcodes.size() || !(queue_.allowed_operations >> raw(operation) & 1))
			[[unlikely]]
			return write_drain_marker(request, draft);

		draft.opcode = opcodes[raw(operation)];
		if (operation == Operation::send_immediate || operation == Operation::rdma_write_immediate)
			draft.immediate = Env::immediate(request);
		return Body::write(queue_, request, draft);
	}

	// The kernel drains a QP of any transport by posting an empty RDMA write to it in the error state.
	// The card flushes that unread, so an empty send to nowhere will do.
	RIDGE_HOT bool write_drain_marker(const Request &request, Draft &draft)
	{
		if (Env::is_user_space || !queue_.is_flushing ||
		    static_cast<Operation>(request.opcode) != Operation::rdma_write || request.num_sge != 0)
			return false;
		put(draft.wqe + draft.size, hw::DatagramSegment{});
		draft.size += sizeof(hw::DatagramSegment);
		return true;
	}

	SendQueue<Env> &queue_;
	typename Hardware::Sender sender_;
};

} // namespace ridge::queue
