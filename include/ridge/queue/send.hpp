// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// From a send request to a WQE that the card has been given.
//
// SendWriter is the Writer (see post.hpp) of every send queue. It checks a request's opcode and flags, has a
// Body (bodies.hpp, management.hpp) write the transport's segments, and has the format's Sender hand the WQE
// over.
#pragma once

#include "ridge/queue/bodies.hpp"
#include "ridge/queue/post.hpp"

namespace ridge::queue {

template <class... Operations> constexpr u64 set_of(Operations... operations)
{
	return ((1ULL << raw(operations)) | ...);
}

template <class Env> constexpr u64 allowed_operations(Format format, Transport transport, bool is_privileged)
{
	using enum Operation;
	if (transport == Transport::raw)
		return set_of(send);
	u64 allowed = set_of(send, send_immediate);
	const bool is_reliable = transport == Transport::rc || transport == Transport::xrc;
	const bool is_connected = is_reliable || transport == Transport::uc;
	if (is_connected)
		allowed |= set_of(rdma_write, rdma_write_immediate);
	if (is_reliable)
		allowed |= set_of(rdma_read, compare_swap, fetch_add);
	if (!traits_of(format).has_extended_requests)
		return allowed;

	if (is_connected)
		allowed |= set_of(local_invalidate, send_invalidate) |
			   (HasUserRequests<Env> ? set_of(bind_window) : 0);
	if (!HasKernelRequests<Env> || !is_privileged)
		return allowed;
	return allowed | (is_connected ? set_of(fast_register) : 0) |
	       (is_reliable ? set_of(masked_compare_swap, masked_fetch_add) : 0) |
	       (transport == Transport::ud ? set_of(large_send) : 0);
}

// Operation starts with the two RDMA writes and then the two sends. So those that may have a shape are one
// range, which ends with the sends, and a post tests it by one comparison. This gives the range's length.
constexpr u32 shaped_operations(Transport transport)
{
	constexpr u32 end = raw(Operation::send_immediate) + 1;
	// An XRC request also names an SRQ, and a frame its MAC, which no shape allows for.
	if (transport == Transport::xrc || transport == Transport::raw)
		return 0;
	return end - raw(transport == Transport::ud ? Operation::send : Operation::rdma_write);
}

inline constexpr auto send_opcodes = [] {
	using enum Operation;
	using Opcode = hw::SendOpcode;
	std::array<Opcode, raw(fast_register) + 1> opcodes{};
	opcodes[raw(rdma_write)] = Opcode::rdma_write;
	opcodes[raw(rdma_write_immediate)] = Opcode::rdma_write_immediate;
	opcodes[raw(send)] = Opcode::send;
	opcodes[raw(send_immediate)] = Opcode::send_immediate;
	opcodes[raw(rdma_read)] = Opcode::rdma_read;
	opcodes[raw(compare_swap)] = Opcode::compare_swap;
	opcodes[raw(fetch_add)] = Opcode::fetch_add;
	opcodes[raw(local_invalidate)] = Opcode::local_invalidate;
	opcodes[raw(bind_window)] = Opcode::bind_window;
	opcodes[raw(send_invalidate)] = Opcode::send_invalidate;
	opcodes[raw(large_send)] = Opcode::lso;
	opcodes[raw(masked_compare_swap)] = Opcode::masked_compare_swap;
	opcodes[raw(masked_fetch_add)] = Opcode::masked_fetch_add;
	opcodes[raw(fast_register)] = Opcode::fast_register;
	return opcodes;
}();

// The flags that a request may have and keep its shape. They index SendQueue::flag_words.
inline constexpr u32 plain_flags = send_flag::signaled | send_flag::solicited;

template <class Env, class Hardware, class Body> class SendWriter {
public:
	using Queue = SendQueue<Env>;
	using Request = typename Env::SendRequest;

	explicit SendWriter(Queue &queue) : queue_(queue), sender_(queue) {}

	template <Shape, Operation> struct Form {};

	static constexpr bool has(Shape shape)
	{
		if (shape == Shape::registration)
			return serves_storage && HasKernelRequests<Env>;
		return shape == Shape::plain || (shape == Shape::read ? Body::has_rdma : Env::is_user_space);
	}

	template <Shape shape> RIDGE_HOT static bool is(const Queue &queue, const Request &request)
	{
		if constexpr (shape == Shape::plain)
			return (carries_data(queue, request) ||
				(serves_storage && asks_for<Operation::send_invalidate>(queue, request))) &&
			       has_plain_data(request);
		else if constexpr (shape == Shape::read)
			return asks_for<Operation::rdma_read>(queue, request) && has_plain_data(request);
		else if constexpr (shape == Shape::registration)
			return asks_for<Operation::fast_register>(queue, request) && request.num_sge == 0 &&
			       !(request.send_flags & ~plain_flags) &&
			       queue.max_size >= Body::registration_size;
		else
			return (request.send_flags & ~plain_flags) == send_flag::inline_data &&
			       request.num_sge == 1 && is_short(queue, Piece{*request.sg_list}) &&
			       carries_data(queue, request);
	}

	template <Shape shape, class Action>
	RIDGE_HOT static auto with_form(const Request &request, Action action)
	{
		using enum Operation;
		if constexpr (shape == Shape::read) {
			return action(Form<shape, rdma_read>{});
		} else {
			const Operation operation = operation_of(request);
			if constexpr (Body::has_rdma) {
				if (operation == rdma_write)
					return action(Form<shape, rdma_write>{});
				if (operation == rdma_write_immediate)
					return action(Form<shape, rdma_write_immediate>{});
			}
			if constexpr (serves_storage) {
				if (operation == send_invalidate)
					return action(Form<shape, send_invalidate>{});
			}
			return operation == send ? action(Form<shape, send>{})
						 : action(Form<shape, send_immediate>{});
		}
	}

	template <Operation operation>
	RIDGE_HOT static bool has_form(Form<Shape::plain, operation>, const Request &request)
	{
		return operation_of(request) == operation && has_plain_data(request);
	}

	template <Shape shape, Operation operation>
	RIDGE_HOT void append(Form<shape, operation>, Space &space, const Request &request, Piece piece,
			      bool is_last)
	{
		// Beside its shape's own flag, the request has only plain ones.
		constexpr u32 shape_flag = shape == Shape::short_inline ? send_flag::inline_data : 0;
		const std::size_t flags = static_cast<std::size_t>(request.send_flags) - shape_flag;
		const u32 counter = space.next;
		const std::size_t index = queue_.claim(space, request.wr_id);
		queue_.commit(space);
		Draft draft{.wqe = queue_.wqe(index),
			    .opcode = send_opcodes[raw(operation)],
			    .flags = queue_.flag_words[flags],
			    .is_self_contained = shape != Shape::plain};
		if (has_immediate(operation))
			draft.immediate = Env::immediate(request);
		Body::write_header(request, draft);

		PayloadWriter<Env, Hardware::format> payload{draft.wqe};
		if constexpr (shape == Shape::short_inline) {
			const u32 end = align_up(draft.size + sizeof(hw::InlineSegment) + piece.length(),
						 hw::wqe_unit);
			payload.short_inline(draft.size, piece);
			draft.size = end;
		} else {
			payload.segment(draft.size, piece);
			draft.size += entry_size;
		}
		sender_.submit(draft, counter, index, is_last);
	}

	// It is never a list's last.
	RIDGE_HOT void append_registration(Space &space, const Request &request)
	{
		const u32 counter = space.next;
		const std::size_t index = queue_.claim(space, request.wr_id);
		queue_.commit(space);
		Draft draft{.wqe = queue_.wqe(index),
			    .opcode = hw::SendOpcode::fast_register,
			    .flags = queue_.flag_words[request.send_flags]};
		Body::write_registration(request, draft);
		sender_.submit(draft, counter, index, false);
	}

	RIDGE_HOT bool append(Space &space, const Request &request)
	{
		const u32 flags = request.send_flags;
		const u32 counter = space.next;
		Draft draft{.wqe = queue_.wqe(queue_.slot(counter)),
			    .opcode = hw::SendOpcode::send,
			    .flags = queue_.flag_words[flags & plain_flags],
			    .fence = (flags & send_flag::fence) != 0};
		if (!write_body(request, draft)) [[unlikely]]
			return false;
		const std::size_t index = queue_.claim(space, request.wr_id);
		queue_.commit(space);
		sender_.submit(draft, counter, index, request.next == nullptr);
		return true;
	}

	// Whether append() would take the request.
	static bool accepts(Queue &queue, const Request &request)
	{
		alignas(u64) std::array<u8, hw::max_wqe_size> scratch;
		Draft draft{.wqe = scratch.data(), .opcode = hw::SendOpcode::send, .flags = Be32{0}};
		return SendWriter{queue}.write_body(request, draft);
	}

	RIDGE_HOT void finish(Space) { sender_.finish(); }

private:
	// Then a send with invalidate is plain too, since a storage target ends every command with one.
	static constexpr bool serves_storage =
		!Env::is_user_space && Body::has_rdma && Hardware::traits.has_extended_requests;

	// For an operation that lies outside shaped_operations()'s range.
	template <Operation operation>
	RIDGE_HOT static bool asks_for(const Queue &queue, const Request &request)
	{
		return operation_of(request) == operation && queue.shaped_operations != 0 &&
		       queue.allowed_operations & set_of(operation);
	}

	RIDGE_HOT static bool has_plain_data(const Request &request)
	{
		return !(request.send_flags & ~plain_flags) && is_simple(entries_of(request));
	}

	// Empty data wraps round to the largest length, so one comparison tests both ends.
	RIDGE_HOT static bool is_short(const Queue &queue, Piece data)
	{
		return data.length() - 1 < queue.max_short_inline;
	}

	RIDGE_HOT static Operation operation_of(const Request &request)
	{
		// The caller may have put any number there.
		return get<Operation>(reinterpret_cast<const u8 *>(&request.opcode));
	}

	// Whether it is a send or an RDMA write that the transport has.
	RIDGE_HOT static bool carries_data(const Queue &queue, const Request &request)
	{
		constexpr u32 first = raw(Body::has_rdma ? Operation::rdma_write : Operation::send);
		return raw(operation_of(request)) - first < queue.shaped_operations;
	}

	static constexpr bool has_immediate(Operation operation)
	{
		return operation == Operation::send_immediate || operation == Operation::rdma_write_immediate;
	}

	RIDGE_HOT bool write_body(const Request &request, Draft &draft)
	{
		const Operation operation = operation_of(request);
		if (raw(operation) >= send_opcodes.size() || !(queue_.allowed_operations & set_of(operation)))
			[[unlikely]]
			return write_drain_marker(request, draft);
		if (request.send_flags & send_flag::ip_checksum && !ask_for_checksums(draft))
			return false;

		draft.opcode = send_opcodes[raw(operation)];
		if (has_immediate(operation))
			draft.immediate = Env::immediate(request);
		return Body::write(queue_, request, draft);
	}

	// As in the stock drivers, the flag is refused only on a process's UD QP whose port could have had
	// the offload but has not. IPoIB, for one, reuses a request for both of its modes.
	RIDGE_HOT bool ask_for_checksums(Draft &draft) const
	{
		if (Env::is_user_space && !queue_.offloads_checksums)
			return queue_.transport != Transport::ud || !Hardware::traits.has_extended_requests;
		draft.flags = draft.flags | Hardware::Sender::checksum_flags;
		return true;
	}

	// The kernel drains a QP of any transport by posting an empty RDMA write to it in the error state.
	// The card only flushes that, so an empty send to nowhere will do, if its address is well formed.
	RIDGE_HOT bool write_drain_marker(const Request &request, Draft &draft)
	{
		if (Env::is_user_space || !queue_.is_flushing ||
		    operation_of(request) != Operation::rdma_write || request.num_sge != 0)
			return false;
		hw::DatagramSegment nowhere{};
		if constexpr (Hardware::traits.has_infinihost_vectors &&
			      !Hardware::traits.fetches_address_vectors) {
			Path path{};
			path.port = 1;
			nowhere.set(hw::DatagramSegment::address_vector,
				    encode_address_vector(Hardware::format, path));
		}
		draft.append(nowhere);
		return true;
	}

	Queue &queue_;
	typename Hardware::Sender sender_;
};

} // namespace ridge::queue
