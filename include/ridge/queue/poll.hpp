// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The poll and purge loops of every format. A Reader says how its format marks and describes a CQE.
#pragma once

#include "ridge/queue/state.hpp"

namespace ridge::queue {

// What a successful receive CQE stands for.
enum class Received : u8 { send, send_immediate, rdma_write_immediate };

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

template <class Env, class Hardware> class Poller {
	using Reader = typename Hardware::Reader;
	using Cqe = typename Reader::Cqe;
	using Completion = typename Env::Completion;

public:
	static int poll(CompletionRing<Env> &cq, int wanted, Completion *completions)
	{
		[[maybe_unused]] const auto guard = Env::hold(cq.lock);
		const u32 first = cq.consumed;
		u32 counter = first;
		int count = 0;

		while (count < wanted) {
			u8 *at = cq.cqe(counter);
			if (!Reader::is_ready(cq, at, counter))
				break;
			Env::Order::reads_before_reads();
			const Cqe cqe = get<Cqe>(at);

			// An entry that names nothing of ours is dropped.
			WorkQueues<Env> *qp = cq.find(cqe.get(Cqe::qp));
			if (qp && names_a_request(*qp, cqe)) [[likely]] {
				// The WQE's link must be read before the WQE is retired.
				const bool has_more =
					Reader::is_error(cqe) && Reader::flush_next(*qp, cqe, at);
				complete(*qp, cqe, completions[count++]);
				if (has_more)
					continue;
			}
			Reader::hand_back(at);
			++counter;
		}
		if (counter != first)
			advance(cq, counter - first);
		return count;
	}

	// Removes a QP's entries once the card can add no more of them. The others close up, in order.
	static void purge(CompletionRing<Env> &cq, WorkQueues<Env> &qp)
	{
		[[maybe_unused]] const auto guard = Env::hold(cq.lock);
		cq.recent = nullptr;

		u32 end = cq.consumed;
		while (end - cq.consumed < cq.geometry.depth && Reader::is_ready(cq, cq.cqe(end), end))
			++end;
		Env::Order::reads_before_reads();

		u32 removed = 0;
		for (u32 counter = end; counter-- != cq.consumed;) {
			const Cqe cqe = get<Cqe>(cq.cqe(counter));
			if (raw(cqe.get(Cqe::qp)) == qp.send.number) {
				if (is_from_srq(qp, cqe) && names_a_request(qp, cqe))
					retire(qp, cqe);
				++removed;
			} else if (removed != 0) {
				put(cq.cqe(counter + removed), Reader::moved_to(cq, cqe, counter + removed));
			}
		}
		if (removed == 0)
			return;

		for (u32 i = 0; i < removed; ++i)
			Reader::hand_back(cq.cqe(cq.consumed + i));
		Env::Order::writes_before_writes();
		advance(cq, removed);
	}

private:
	RIDGE_HOT static void advance(CompletionRing<Env> &cq, u32 entries)
	{
		cq.consumed += entries;
		Reader::publish_index(cq, entries);
	}

	RIDGE_HOT static bool is_from_srq(const WorkQueues<Env> &qp, const Cqe &cqe)
	{
		return !Reader::is_send(cqe) && qp.shared;
	}

	// A ring's index is masked, and so always in range. An SRQ's is not.
	RIDGE_HOT static bool names_a_request(const WorkQueues<Env> &qp, const Cqe &cqe)
	{
		return !is_from_srq(qp, cqe) || Reader::index_in(*qp.shared, cqe) < qp.shared->geometry.depth;
	}

	RIDGE_HOT static u64 retire(WorkQueues<Env> &qp, const Cqe &cqe)
	{
		if (Reader::is_send(cqe))
			return qp.send.retire_through(Reader::index_in(qp.send, cqe));
		if (qp.shared)
			return qp.shared->template retire<Hardware>(Reader::index_in(*qp.shared, cqe));
		return qp.receive.retire_through(Reader::receive_index(qp.receive, cqe));
	}

	template <class Member, class Value> RIDGE_HOT static void assign(Member &member, Value value)
	{
		member = static_cast<Member>(raw(value));
	}

	RIDGE_HOT static void complete(WorkQueues<Env> &qp, const Cqe &cqe, Completion &completion)
	{
		completion.wr_id = retire(qp, cqe);
		Env::set_qp(completion, qp.send.owner);
		if (Reader::is_error(cqe)) [[unlikely]] {
			assign(completion.status, status_of(cqe.get(Cqe::syndrome)));
			assign(completion.opcode,
			       Reader::is_send(cqe) ? Completed::send : Completed::receive);
			completion.vendor_err = cqe.get(Cqe::vendor_syndrome);
			completion.byte_len = 0;
			completion.wc_flags = 0;
			return;
		}
		assign(completion.status, Status::success);
		completion.vendor_err = 0;
		completion.byte_len = cqe.get(Cqe::byte_count);
		if (Reader::is_send(cqe))
			describe_send(static_cast<hw::SendOpcode>(cqe.get(Cqe::opcode)), completion);
		else
			describe_receive(cqe, completion);
	}

	RIDGE_HOT static void describe_send(hw::SendOpcode opcode, Completion &completion)
	{
		using enum hw::SendOpcode;
		const bool has_immediate = opcode == send_immediate || opcode == rdma_write_immediate;
		completion.wc_flags = has_immediate ? completion_flag::immediate : 0;

		if (opcode == rdma_write || opcode == rdma_write_immediate) {
			assign(completion.opcode, Completed::rdma_write);
		} else if (opcode == rdma_read) {
			assign(completion.opcode, Completed::rdma_read);
		} else if (opcode == compare_swap || opcode == fetch_add) {
			assign(completion.opcode,
			       opcode == fetch_add ? Completed::fetch_add : Completed::compare_swap);
			completion.byte_len = sizeof(u64);
		} else {
			assign(completion.opcode, Completed::send);
		}
	}

	RIDGE_HOT static void describe_receive(const Cqe &cqe, Completion &completion)
	{
		const Received received = Reader::received(cqe);
		const bool has_immediate = received != Received::send;

		assign(completion.opcode, received == Received::rdma_write_immediate
						  ? Completed::receive_rdma_immediate
						  : Completed::receive);
		completion.wc_flags = (has_immediate ? completion_flag::immediate : 0) |
				      (cqe.get(Cqe::has_grh) ? completion_flag::grh : 0);
		Env::set_immediate(completion, cqe.dword_of(Cqe::immediate));
		assign(completion.pkey_index, has_immediate ? 0 : cqe.get(Cqe::pkey_index));
		assign(completion.src_qp, cqe.get(Cqe::source_qp));
		assign(completion.slid, cqe.get(Cqe::slid));
		assign(completion.sl, cqe.get(Cqe::service_level));
		assign(completion.dlid_path_bits, cqe.get(Cqe::dlid_path_bits));
	}
};

} // namespace ridge::queue
