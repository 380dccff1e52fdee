// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "workload.hpp"

#include <chrono>

#include <valgrind/callgrind.h>

namespace ridge::bench {

namespace {

template <class Object> Object *must(Object *object)
{
	require(object, "a verb has failed");
	return object;
}

[[noreturn, gnu::cold]] void fail()
{
	require(false, "a post or a poll has failed");
	__builtin_unreachable();
}

// The measured loops are functions of their own, as an application's would be.

template <auto verb, class Queue, class Request>
[[gnu::noipa]] void post_each(Queue *queue, Request *requests, u32 list_length, Request **refused)
{
	for (Request *list = requests; list != requests + Workload::round_length; list += list_length)
		if (verb(queue, list, refused) != 0)
			fail();
}

[[gnu::noipa]] void post_to_each(ibv_qp **qps, ibv_send_wr *requests, ibv_send_wr **refused)
{
	for (u32 i = 0; i < Workload::round_length; ++i)
		if (ibv_post_send(qps[i], &requests[i], refused) != 0)
			fail();
}

template <int length>
[[gnu::noipa]] void build_each(ibv_qp_ex *qp, const ibv_send_wr *requests, const ibv_sge *entry)
{
	qp->wr_flags = requests->send_flags;
	for (const ibv_send_wr *request = requests; request != requests + Workload::round_length;) {
		ibv_wr_start(qp);
		for (const ibv_send_wr *const end = request + length; request != end; ++request, ++entry) {
			qp->wr_id = request->wr_id;
			ibv_wr_rdma_write(qp, request->wr.rdma.rkey, request->wr.rdma.remote_addr);
			ibv_wr_set_sge(qp, entry->lkey, entry->addr, entry->length);
		}
		if (ibv_wr_complete(qp) != 0)
			fail();
	}
}

template <int length> [[gnu::noipa]] void poll_each(ibv_cq *cq, ibv_wc *completions)
{
	for (ibv_wc *next = completions; next != completions + Workload::round_length; next += length)
		if (ibv_poll_cq(cq, length, next) != length)
			fail();
}

[[gnu::noipa]] void poll_in_vain(ibv_cq *cq, ibv_wc *completion)
{
	for (u32 i = 0; i < Workload::round_length; ++i)
		if (ibv_poll_cq(cq, 1, completion) != 0)
			fail();
}

template <int length>
[[gnu::noipa]] void poll_each(ibv_cq_ex *cq, ibv_wc *completions, ibv_poll_cq_attr *attributes)
{
	for (ibv_wc *next = completions; next != completions + Workload::round_length;) {
		const ibv_wc *const end = next + length;
		for (int error = ibv_start_poll(cq, attributes);; error = ibv_next_poll(cq)) {
			if (error != 0 || cq->status != IBV_WC_SUCCESS)
				fail();
			next->wr_id = cq->wr_id;
			if (++next == end)
				break;
		}
		ibv_end_poll(cq);
	}
}

} // namespace

Workload::Workload(ibv_context *context, const Row &row) : row_(row)
{
	create_queues(context);
	for (ibv_qp *qp : qps_) {
		for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
			ibv_qp_attr attributes{.qp_state = state, .port_num = 1};
			require(ibv_modify_qp(qp, &attributes,
					      IBV_QP_STATE | (state == IBV_QPS_INIT) * IBV_QP_PORT) == 0,
				"a QP cannot be modified");
		}
	}
}

void Workload::create_queues(ibv_context *context)
{
	ibv_pd *pd = must(ibv_alloc_pd(context));
	ibv_ah_attr path{.dlid = 1, .is_global = card.is_ethernet, .port_num = 1};
	address_ = must(ibv_create_ah(pd, &path));

	ibv_td_init_attr thread{};
	ibv_parent_domain_init_attr parent{pd,
					   row_.has_thread_domain ? ibv_alloc_td(context, &thread) : nullptr};
	is_extended_ = row_.is_extended && parent.td;
	if (parent.td) {
		pd = must(ibv_alloc_parent_domain(context, &parent));
		ibv_cq_init_attr_ex cq{
			.cqe = round_length, .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD, .parent_domain = pd};
		cq_ = ibv_cq_ex_to_cq(must(ibv_create_cq_ex(context, &cq)));
	} else {
		cq_ = must(ibv_create_cq(context, round_length, nullptr, nullptr, 0));
	}

	ibv_srq_init_attr shared{.attr = {round_length, 1}};
	ibv_srq *srq = row_.work == Row::shared_receive ? must(ibv_create_srq(pd, &shared)) : nullptr;
	const u32 depth = row_.qp_count > round_length ? 2 : round_length;
	do {
		ibv_qp_init_attr_ex qp{.send_cq = cq_,
				       .recv_cq = cq_,
				       .srq = srq,
				       .cap = {2 * depth, srq ? 0 : depth, 1, 1, sizeof(u64)},
				       .qp_type = row_.work == Row::datagram ? IBV_QPT_UD : IBV_QPT_RC,
				       .comp_mask = IBV_QP_INIT_ATTR_PD |
						    (is_extended_ ? u32{IBV_QP_INIT_ATTR_SEND_OPS_FLAGS} : 0),
				       .pd = pd,
				       .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE};
		qps_.push_back(must(ibv_create_qp_ex(context, &qp)));
	} while (qps_.size() < row_.qp_count);
}

// No two are alike, so a stale WQE or completion cannot pass.
void Workload::prepare_requests()
{
	for (u32 i = 0; i < round_length; ++i) {
		const u64 id = payloads_[i] = ++serial_;
		const u32 key = static_cast<u32>(id) % 0x100000 + 0x1000;
		const bool is_linked = (i + 1) % row_.list_length != 0;
		targets_[i] = qps_[id % qps_.size()];
		entries_[i] = {reinterpret_cast<u64>(&payloads_[i]), sizeof(u64), key};
		receives_[i] = {id, is_linked ? &receives_[i + 1] : nullptr, &entries_[i], 1};
		sends_[i] = {id,
			     is_linked ? &sends_[i + 1] : nullptr,
			     &entries_[i],
			     1,
			     row_.work == Row::datagram ? IBV_WR_SEND : IBV_WR_RDMA_WRITE,
			     IBV_SEND_SIGNALED | (row_.work == Row::inline_write ? u32{IBV_SEND_INLINE} : 0)};
		if (row_.work == Row::datagram)
			sends_[i].wr.ud = {address_, key, ~key};
		else
			sends_[i].wr.rdma = {id << 8, ~key};
	}
}

template <class Action> double Workload::measure(Row::Step step, Action action)
{
	using Clock = std::chrono::steady_clock;
	if (!(row_.measured & step)) {
		action();
		return 0;
	}
	const auto start = Clock::now();
	CALLGRIND_TOGGLE_COLLECT;
	action();
	CALLGRIND_TOGGLE_COLLECT;
	return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

double Workload::post()
{
	ibv_qp *qp = qps_[0];
	ibv_send_wr *send = nullptr;
	ibv_recv_wr *receive = nullptr;
	return measure(Row::post, [&] {
		if (row_.work == Row::shared_receive)
			post_each<ibv_post_srq_recv>(qp->srq, receives_.data(), row_.list_length, &receive);
		else if (row_.work == Row::receive)
			post_each<ibv_post_recv>(qp, receives_.data(), row_.list_length, &receive);
		else if (is_extended_)
			(row_.batches_16 ? build_each<16> : build_each<1>)(ibv_qp_to_qp_ex(qp), sends_.data(),
									   entries_.data());
		else if (row_.qp_count != 0)
			post_to_each(targets_.data(), sends_.data(), &send);
		else
			post_each<ibv_post_send>(qp, sends_.data(), row_.list_length, &send);
	});
}

void Workload::run_card()
{
	if (is_receiving())
		card.expect_receive_doorbell(*qps_[0], round_length);
	for (u32 i = 0; i < round_length; ++i)
		is_receiving() ? card.receive(*targets_[i], receives_[i])
			       : card.send(*targets_[i], sends_[i]);
	// With several threads a shared register may have been written again by now.
	if (!is_receiving() && row_.measured != 0)
		card.expect_send_doorbell(*targets_.back(), row_.work == Row::inline_write);
}

double Workload::poll()
{
	ibv_poll_cq_attr attributes{};
	const double time = measure(Row::poll, [&] {
		auto *const extended = reinterpret_cast<ibv_cq_ex *>(cq_);
		if (is_extended_ && row_.batches_16)
			poll_each<16>(extended, completions_.data(), &attributes);
		else if (is_extended_)
			poll_each<1>(extended, completions_.data(), &attributes);
		else if (row_.polls_16)
			poll_each<16>(cq_, completions_.data());
		else
			poll_each<1>(cq_, completions_.data());
	});

	const auto opcode = is_receiving()		 ? IBV_WC_RECV
			    : row_.work == Row::datagram ? IBV_WC_SEND
							 : IBV_WC_RDMA_WRITE;
	for (u32 i = 0; i < round_length; ++i) {
		const ibv_wc &done = completions_[i];
		require(done.wr_id == payloads_[i] &&
				(is_extended_ || (done.status == IBV_WC_SUCCESS && done.opcode == opcode &&
						  done.qp_num == targets_[i]->qp_num &&
						  (!is_receiving() || done.byte_len == sizeof(u64)))),
			"a completion is wrong");
	}
	return time;
}

double Workload::run_round()
{
	prepare_requests();
	double time = post();
	if (row_.measured & Row::empty_poll)
		time += measure(Row::empty_poll, [this] { poll_in_vain(cq_, completions_.data()); });
	run_card();
	return time + poll();
}

} // namespace ridge::bench
