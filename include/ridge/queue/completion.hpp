// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// From a CQE to the consumer's completion.
//
// A format's Reader says where its CQEs keep each fact, and reduces a successful entry's opcode to a small
// code. Two tables, one for sends and one for receives, give each code's opcode and flags in the verbs API.
#pragma once

#include "ridge/queue/completion_ring.hpp"

namespace ridge::queue {

// What a successful receive CQE stands for.
enum class Received : u8 { rdma_write_immediate, send, send_immediate, send_invalidate };

// The lowest opcodes are the sends, the RDMA writes and the RDMA read.
constexpr bool is_plain_send(std::size_t opcode)
{
	return opcode <= raw(hw::SendOpcode::rdma_read);
}

constexpr Status status_of(hw::Syndrome syndrome)
{
	using enum hw::Syndrome;
	switch (syndrome) {
	case local_length:
		return Status::local_length;
	case local_qp_operation:
		return Status::local_qp_operation;
	case local_protection:
		return Status::local_protection;
	case flushed:
		return Status::flushed;
	case window_bind:
		return Status::window_bind;
	case bad_response:
		return Status::bad_response;
	case local_access:
		return Status::local_access;
	case remote_invalid_request:
		return Status::remote_invalid_request;
	case remote_access:
		return Status::remote_access;
	case remote_operation:
		return Status::remote_operation;
	case retry_exceeded:
		return Status::retry_exceeded;
	case rnr_retry_exceeded:
		return Status::rnr_retry_exceeded;
	case remote_aborted:
		return Status::remote_aborted;
	case none:
		break;
	}
	return Status::general_error;
}

template <class Env, class Reader> class Describer {
	using Cqe = typename Reader::Cqe;
	using Completion = typename Env::Completion;

public:
	RIDGE_HOT static void plain_send(const u8 *cqe, std::size_t code, Completion &completion)
	{
		succeed(sent, code, 0, dword_of(cqe, Cqe::byte_count), completion);
	}

	RIDGE_HOT static void send(const u8 *cqe, Completion &completion)
	{
		using enum hw::SendOpcode;
		const u32 opcode = get(cqe, Cqe::opcode) % send_opcodes;
		const bool is_atomic = opcode >= raw(compare_swap) && opcode <= raw(masked_fetch_add);
		succeed(sent, opcode, 0, is_atomic ? Be32{sizeof(u64)} : dword_of(cqe, Cqe::byte_count),
			completion);
	}

	// `qp` is null for an XRC receive.
	template <bool may_invalidate>
	RIDGE_HOT static void receive(const u8 *cqe, std::size_t what, const WorkQueues<Env> *qp,
				      Completion &completion)
	{
		u32 flags = get(cqe, Cqe::has_grh) ? completion_flag::grh : 0;
		assign(completion.src_qp, get(cqe, Cqe::source_qp));
		if (Reader::has_good_checksums(cqe) &&
		    (!Env::is_user_space || (qp && qp->send.offloads_checksums))) [[unlikely]]
			flags |= completion_flag::checksum_ok<Env>;
		succeed(received, what, flags, dword_of(cqe, Cqe::byte_count), completion);

		// Both APIs keep an invalidated key where the immediate data would be, but in host order.
		Be32 immediate = dword_of(cqe, Cqe::immediate);
		if (may_invalidate && what == raw(Received::send_invalidate)) [[unlikely]]
			immediate = in_host_order(immediate);
		Env::set_immediate(completion, immediate);
		assign(completion.pkey_index, get(cqe, Cqe::pkey_index));
		static_assert(Cqe::slid.offset == Cqe::service_level.offset);
		const u32 link = dword_of(cqe, Cqe::slid).value();
		assign(completion.slid, Cqe::slid.decode(link));
		assign(completion.sl, Cqe::service_level.decode(link));
		assign(completion.dlid_path_bits, get(cqe, Cqe::dlid_path_bits));
		if constexpr (requires { Reader::describe_link(cqe, completion); }) {
			if (qp && qp->is_on_ethernet)
				Reader::describe_link(cqe, completion);
		}
	}

	static void failure(Status status, u32 vendor_syndrome, bool is_send, Completion &completion)
	{
		assign(completion.status, status);
		assign(completion.opcode, is_send ? Completed::send : Completed::receive);
		completion.vendor_err = vendor_syndrome;
		completion.byte_len = 0;
		completion.wc_flags = 0;
	}

private:
	RIDGE_HOT static Be32 in_host_order(Be32 key) { return Be32::from_stored(key.value()); }

	static constexpr u32 send_opcodes = 32;

	// What is not set is a send.
	template <std::size_t count> struct Meanings {
		constexpr void set(auto code, auto opcode, u32 extra = 0)
		{
			opcodes[raw(code)] = raw(opcode);
			flags[raw(code)] = extra;
		}

		std::array<u32, count> opcodes{};
		std::array<u32, count> flags{};
	};

	static constexpr auto sent = [] {
		using Sent = hw::SendOpcode;
		Meanings<send_opcodes> table;
		table.set(Sent::send_immediate, Completed::send, completion_flag::immediate);
		table.set(Sent::rdma_write, Completed::rdma_write);
		table.set(Sent::rdma_write_immediate, Completed::rdma_write, completion_flag::immediate);
		table.set(Sent::rdma_read, Completed::rdma_read);
		table.set(Sent::compare_swap, Completed::compare_swap);
		table.set(Sent::fetch_add, Completed::fetch_add);
		table.set(Sent::bind_window, Completed::bind_window);
		table.set(Sent::local_invalidate, Completed::local_invalidate);
		table.set(Sent::lso, Completed::large_send);
		if constexpr (HasKernelRequests<Env>) {
			table.set(Sent::fast_register, Env::kernel_completions.fast_register);
			table.set(Sent::masked_compare_swap, Env::kernel_completions.masked_compare_swap);
			table.set(Sent::masked_fetch_add, Env::kernel_completions.masked_fetch_add);
		}
		return table;
	}();

	static constexpr auto received = [] {
		Meanings<raw(Received::send_invalidate) + 1> table;
		table.set(Received::rdma_write_immediate, Completed::receive_rdma_immediate,
			  completion_flag::immediate);
		table.set(Received::send, Completed::receive);
		table.set(Received::send_immediate, Completed::receive, completion_flag::immediate);
		table.set(Received::send_invalidate, Completed::receive, completion_flag::invalidated<Env>);
		return table;
	}();

	RIDGE_HOT static void succeed(const auto &meanings, std::size_t code, u32 flags, Be32 bytes,
				      Completion &completion)
	{
		assign(completion.status, Status::success);
		assign(completion.opcode, meanings.opcodes[code]);
		completion.vendor_err = 0;
		completion.byte_len = bytes.value();
		completion.wc_flags = meanings.flags[code] | flags;
	}

	template <class F> RIDGE_HOT static Be32 dword_of(const u8 *cqe, F)
	{
		return get<Be32>(cqe + F::offset);
	}

	template <class Member, class Value> RIDGE_HOT static void assign(Member &member, Value value)
	{
		member = static_cast<Member>(raw(value));
	}
};

} // namespace ridge::queue
