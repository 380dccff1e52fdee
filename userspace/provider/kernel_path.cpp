// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// RIDGE_DATAPATH=kernel: the module owns the queues, and every post and poll is a generic uverbs command.
#include <algorithm>

#include "context.hpp"

namespace ridge::provider {

namespace {

struct KernelCq : ibv_cq, OnHeap {
	Status create(ibv_context *owner, int completions, ibv_comp_channel *events, int vector)
	{
		struct ibv_create_cq command{};
		ib_uverbs_create_cq_resp response{};
		return from_errno(ibv_cmd_create_cq(owner, completions, events, vector, this, &command,
						    sizeof(command), &response, sizeof(response)));
	}
	Status destroy() { return from_errno(ibv_cmd_destroy_cq(this)); }
};

struct KernelSrq : ibv_srq, OnHeap {
	Status create(ibv_pd *owner, ibv_srq_init_attr *attributes)
	{
		struct ibv_create_srq command{};
		ib_uverbs_create_srq_resp response{};
		return from_errno(ibv_cmd_create_srq(owner, this, attributes, &command, sizeof(command),
						     &response, sizeof(response)));
	}
	Status destroy() { return from_errno(ibv_cmd_destroy_srq(this)); }
};

struct KernelQp : ibv_qp, OnHeap {
	Status create(ibv_pd *owner, ibv_qp_init_attr *attributes)
	{
		TRY(require(attributes->qp_type == IBV_QPT_RC || attributes->qp_type == IBV_QPT_UD,
			    EOPNOTSUPP));
		TRY(require(attributes->send_cq && attributes->recv_cq));
		struct ibv_create_qp command{};
		ib_uverbs_create_qp_resp response{};
		return from_errno(ibv_cmd_create_qp(owner, this, attributes, &command, sizeof(command),
						    &response, sizeof(response)));
	}
	Status destroy() { return from_errno(ibv_cmd_destroy_qp(this)); }
};

// Only the kernel translates the address. A request names it by its handle.
struct KernelAh : ibv_ah, OnHeap {
	Status create(ibv_pd *owner, ibv_ah_attr *attributes)
	{
		ib_uverbs_create_ah_resp response{};
		return from_errno(ibv_cmd_create_ah(owner, this, attributes, &response, sizeof(response)));
	}
	Status destroy() { return from_errno(ibv_cmd_destroy_ah(this)); }
};

// libibverbs builds the command on its stack, and trusts the requests' counts. So this sends the list in
// parts of bounded size, and stops at a request that no queue could take.
template <auto command, class Queue, class Request>
int post(Queue *queue, Request *request, Request **refused)
{
	constexpr u32 max_entries = hw::max_wqe_size / queue::entry_size;
	std::array<Request, 32> part;
	std::array<Request *, part.size()> originals;
	while (request) {
		std::size_t count = 0;
		for (; request && count < part.size() && static_cast<u32>(request->num_sge) <= max_entries;
		     ++count) {
			originals[count] = request;
			part[count] = *request;
			part[count].next = part.data() + count + 1;
			request = request->next;
		}
		if (count == 0) {
			*refused = request;
			return EINVAL;
		}
		part[count - 1].next = nullptr;
		Request *failed = part.data();
		if (const int error = command(queue, part.data(), &failed)) {
			*refused = originals[failed - part.data()];
			return error;
		}
	}
	return 0;
}

} // namespace

void offer_kernel_path(verbs_context &context)
{
	verbs_context_ops verbs{};
	verbs.create_cq = create<KernelCq>;
	verbs.destroy_cq = destroy<KernelCq>;
	verbs.resize_cq = [](ibv_cq *cq, int completions) {
		struct ibv_resize_cq command{};
		ib_uverbs_resize_cq_resp response{};
		return ibv_cmd_resize_cq(cq, completions, &command, sizeof(command), &response,
					 sizeof(response));
	};
	verbs.poll_cq = [](ibv_cq *cq, int wanted, ibv_wc *completions) {
		// A command's answer has a 16-bit length.
		constexpr int most = 1024;
		return wanted > 0 ? ibv_cmd_poll_cq(cq, std::min(wanted, most), completions) : 0;
	};
	verbs.req_notify_cq = ibv_cmd_req_notify_cq;

	verbs.create_srq = create<KernelSrq>;
	verbs.destroy_srq = destroy<KernelSrq>;
	verbs.post_srq_recv = post<ibv_cmd_post_srq_recv>;

	verbs.create_qp = create<KernelQp>;
	verbs.destroy_qp = destroy<KernelQp>;
	verbs.modify_qp = [](ibv_qp *qp, ibv_qp_attr *attributes, int mask) {
		struct ibv_modify_qp command{};
		return ibv_cmd_modify_qp(qp, attributes, mask, &command, sizeof(command));
	};
	verbs.query_qp = [](ibv_qp *qp, ibv_qp_attr *attributes, int mask, ibv_qp_init_attr *creation) {
		struct ibv_query_qp command{};
		return ibv_cmd_query_qp(qp, attributes, mask, creation, &command, sizeof(command));
	};
	verbs.post_send = post<ibv_cmd_post_send>;
	verbs.post_recv = post<ibv_cmd_post_recv>;

	verbs.create_ah = create<KernelAh>;
	verbs.destroy_ah = destroy<KernelAh>;
	verbs_set_ops(&context, &verbs);
}

} // namespace ridge::provider
