// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// From a CQE to the consumer's completion. A format's Reader says where its CQEs keep each fact.
#pragma once

#include "ridge/queue/state.hpp"

namespace ridge::queue {

// What a successful receive CQE stands for.
enum class Received : u8 { rdma_write_immediate, send, send_immediate, send_invalidate };

// A first look at the oldest entry of a CQ.
struct Glance {
	enum Kind : u8 {
		empty,
		plain_send, // a send or an RDMA write or read that succeeded
		plain_receive,
		other,
	};

	Kind kind;
	u32 code = 0; // a hw::SendOpcode or a Received
};

constexpr bool is_plain_send(u32 opcode)
{
	constexpr u32 first = raw(hw::SendOpcode::rdma_write);
	return opcode - first <= raw(hw::SendOpcode::rdma_read) - first;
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
	RIDGE_HOT static void plain_send(const u8 *cqe, u32 opcode, Completion &completion)
	{
		succeed(sent[opcode], get(cqe, Cqe::byte_count), completion);
	}

	RIDGE_HOT static void send(const u8 *cqe, Completion &completion)
	{
		using enum hw::SendOpcode;
		const u32 opcode = get(cqe, Cqe::opcode) % sent.size();
		const bool is_atomic = opcode >= raw(compare_swap) && opcode <= raw(masked_fetch_add);
		succeed(sent[opcode], is_atomic ? sizeof(u64) : get(cqe, Cqe::byte_count), completion);
	}

	// `qp` is null for an XRC receive.
	RIDGE_HOT static void receive(const u8 *cqe, u32 what, const WorkQueues<Env> *qp,
				      Completion &completion)
	{
		Meaning meaning = received[what];
		meaning.flags |= get(cqe, Cqe::has_grh) ? completion_flag::grh : 0;
		if (Reader::has_good_checksums(cqe) &&
		    (!Env::is_user_space || (qp && qp->send.offloads_checksums))) [[unlikely]]
			meaning.flags |= completion_flag::checksum_ok<Env>;
		succeed(meaning, get(cqe, Cqe::byte_count), completion);

		// Both APIs keep an invalidated key where the immediate data would be, but in host order.
		Be32 immediate = get<Be32>(cqe + Cqe::immediate.offset);
		if (Reader::can_invalidate && what == raw(Received::send_invalidate)) [[unlikely]]
			immediate = Be32::from_stored(immediate.value());
		Env::set_immediate(completion, immediate);
		assign(completion.pkey_index, get(cqe, Cqe::pkey_index));
		assign(completion.src_qp, get(cqe, Cqe::source_qp));
		assign(completion.slid, get(cqe, Cqe::slid));
		assign(completion.sl, get(cqe, Cqe::service_level));
		assign(completion.dlid_path_bits, get(cqe, Cqe::dlid_path_bits));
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
	// Laid out like the start of a completion, so that one move copies both.
	struct Outcome {
		u32 status;
		u32 opcode;
	};

	struct Meaning {
		Outcome outcome{};
		u32 flags = 0;
		u32 unused = 0;
	};

	static constexpr Meaning meaning(auto opcode, u32 flags = 0)
	{
		return {{raw(Status::success), raw(opcode)}, flags};
	}

	// By hw::SendOpcode. The rest are sends.
	static constexpr auto sent = [] {
		using enum hw::SendOpcode;
		std::array<Meaning, 32> table{};
		table[raw(send_immediate)] = meaning(Completed::send, completion_flag::immediate);
		table[raw(rdma_write)] = meaning(Completed::rdma_write);
		table[raw(rdma_write_immediate)] = meaning(Completed::rdma_write, completion_flag::immediate);
		table[raw(rdma_read)] = meaning(Completed::rdma_read);
		table[raw(compare_swap)] = meaning(Completed::compare_swap);
		table[raw(fetch_add)] = meaning(Completed::fetch_add);
		table[raw(bind_window)] = meaning(Completed::bind_window);
		table[raw(local_invalidate)] = meaning(Completed::local_invalidate);
		table[raw(lso)] = meaning(Completed::large_send);
		if constexpr (HasKernelRequests<Env>) {
			table[raw(fast_register)] = meaning(Env::kernel_completions.fast_register);
			table[raw(masked_compare_swap)] =
				meaning(Env::kernel_completions.masked_compare_swap);
			table[raw(masked_fetch_add)] = meaning(Env::kernel_completions.masked_fetch_add);
		}
		return table;
	}();

	// By Received.
	static constexpr std::array received{
		meaning(Completed::receive_rdma_immediate, completion_flag::immediate),
		meaning(Completed::receive),
		meaning(Completed::receive, completion_flag::immediate),
		meaning(Completed::receive, completion_flag::invalidated<Env>),
	};

	RIDGE_HOT static void succeed(const Meaning &meaning, u32 bytes, Completion &completion)
	{
		static_assert(offsetof(Completion, opcode) == offsetof(Completion, status) + sizeof(u32));
		put(reinterpret_cast<u8 *>(&completion) + offsetof(Completion, status), meaning.outcome);
		completion.vendor_err = 0;
		completion.byte_len = bytes;
		completion.wc_flags = meaning.flags;
	}

	template <class Member, class Value> RIDGE_HOT static void assign(Member &member, Value value)
	{
		member = static_cast<Member>(raw(value));
	}
};

} // namespace ridge::queue
