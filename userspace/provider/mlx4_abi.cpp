// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The mlx4 ABI, versions 3 and 4: the kernel pins queues and doorbell records by their addresses.
#include <rdma/mlx4-abi.h>

#include "context.hpp"

namespace ridge::provider {

namespace {

template <class Answer> int get_context(verbs_context &context, Answer &answer, ContextFacts &facts)
{
	ibv_get_context command{};
	Message<ib_uverbs_get_context_resp, Answer> response{};
	const int error =
		ibv_cmd_get_context(&context, &command, sizeof(command), &response.core, sizeof(response));
	answer = response.driver;
	facts = {.qp_table_size = answer.qp_tab_size,
		 .cqe_size = hw::cqe_size,
		 .blueflame_size = answer.bf_reg_size};
	return error;
}

int open(verbs_context &context, u32 abi_version, ContextFacts &facts)
{
	if (abi_version == MLX4_IB_UVERBS_NO_DEV_CAPS_ABI_VERSION) {
		mlx4_ib_alloc_ucontext_resp_v3 answer{};
		return get_context(context, answer, facts);
	}

	mlx4_ib_alloc_ucontext_resp answer{};
	if (const int error = get_context(context, answer, facts))
		return error;
	if (answer.dev_caps & MLX4_USER_DEV_CAP_LARGE_CQE)
		facts.cqe_size = answer.cqe_size;
	return std::has_single_bit(facts.cqe_size) && facts.cqe_size >= hw::cqe_size ? 0 : EPROTO;
}

int create_cq(Context &context, Cq &cq, const ibv_cq_init_attr_ex &attributes, CqNumber &number)
{
	Message<struct ibv_create_cq, mlx4_ib_create_cq> command{
		.driver = {.buf_addr = cq.memory.buffer.address(), .db_addr = cq.index_record.address()}};
	Message<ib_uverbs_create_cq_resp, mlx4_ib_create_cq_resp> response{};
	const int error = ibv_cmd_create_cq(&context.verbs(), cq.geometry.capacity(), attributes.channel,
					    attributes.comp_vector, cq.plain(), &command.core,
					    sizeof(command), &response.core, sizeof(response));
	number = CqNumber{response.driver.cqn};
	return error;
}

int create_srq(ibv_pd &pd, Srq &srq, ibv_srq_init_attr attributes, SrqNumber &number)
{
	Message<struct ibv_create_srq, mlx4_ib_create_srq> command{
		.driver = {.buf_addr = srq.memory.buffer.address(), .db_addr = srq.record.address()}};
	Message<ib_uverbs_create_srq_resp, mlx4_ib_create_srq_resp> response{};
	const int error = ibv_cmd_create_srq(&pd, &srq, &attributes, &command.core, sizeof(command),
					     &response.core, sizeof(response));
	number = SrqNumber{response.driver.srqn};
	return error;
}

int create_qp(ibv_pd &pd, Qp &qp, ibv_qp_init_attr attributes)
{
	// The kernel sizes the receive ring from these, and refuses an empty one.
	attributes.cap.max_recv_wr = qp.geometry.receive.capacity;
	attributes.cap.max_recv_sge = qp.geometry.receive.max_entries;

	Message<struct ibv_create_qp, mlx4_ib_create_qp> command{
		.driver = {.buf_addr = qp.memory.buffer.address(),
			   .db_addr = qp.receive_record.address(),
			   .log_sq_bb_count = static_cast<u8>(qp.geometry.send.log_depth()),
			   .log_sq_stride = static_cast<u8>(qp.geometry.send.log_stride)}};
	ib_uverbs_create_qp_resp response{};
	return ibv_cmd_create_qp(&pd, &qp, &attributes, &command.core, sizeof(command), &response,
				 sizeof(response));
}

// The card has no code for the rates of FDR and later, and sends those at the port's rate.
int encode_rate(Context &, u8, ibv_rate rate, u8 &code)
{
	code = rate <= IBV_RATE_120_GBPS ? rate + hw::connectx::static_rate_offset : 0;
	return 0;
}

} // namespace

constinit const Abi mlx4_abi{
	.driver_id = RDMA_DRIVER_MLX4,
	.max_completions = (1U << 22) - 1,
	.firmware_patch_digits = 3,
	.registration_size = 0,
	.open = open,
	.create_cq = create_cq,
	.create_srq = create_srq,
	.create_qp = create_qp,
	.encode_rate = encode_rate,
};

} // namespace ridge::provider
