// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The mlx4 ABI, versions 3 and 4: the kernel pins queues and doorbell records by their addresses.
#include <cstring>

#include <rdma/mlx4-abi.h>

#include "context.hpp"

namespace ridge::provider {

namespace {

template <class Answer> Result<ContextFacts> request(verbs_context &context, u32 wanted, Answer &answer)
{
	ContextFacts facts = TRY(request_context(context, wanted, &answer, sizeof(answer)));
	facts.qp_table_size = answer.qp_tab_size;
	facts.blueflame_size = answer.bf_reg_size;
	facts.blueflame_count = answer.bf_regs_per_page;
	return facts;
}

Result<ContextFacts> open(verbs_context &context, u32 abi_version, u32 wanted)
{
	if (abi_version == MLX4_IB_UVERBS_NO_DEV_CAPS_ABI_VERSION) {
		mlx4_ib_alloc_ucontext_resp_v3 answer{};
		return request(context, wanted, answer);
	}

	mlx4_ib_alloc_ucontext_resp answer{};
	ContextFacts facts = TRY(request(context, wanted, answer));
	if (answer.dev_caps & MLX4_USER_DEV_CAP_LARGE_CQE)
		facts.cqe_size = answer.cqe_size;
	TRY(require(std::has_single_bit(facts.cqe_size) && facts.cqe_size >= hw::cqe_size, EPROTO));
	return facts;
}

Result<DeviceFacts> query_device(ibv_context &context, const ibv_query_device_ex_input *input,
				 ibv_device_attr_ex &attributes, std::size_t size)
{
	constexpr u32 clock_page = 3;
	Message<ib_uverbs_ex_query_device_resp, mlx4_uverbs_ex_query_device_resp> response{};
	std::size_t response_size = sizeof(response);
	TRY(from_errno(ibv_cmd_query_device_any(&context, input, &attributes, size, &response.core,
						&response_size)));
	DeviceFacts facts{.firmware_version = response.core.base.fw_ver,
			  .hashed_fields = response.driver.rss_caps.rx_hash_fields_mask,
			  .hash_functions = response.driver.rss_caps.rx_hash_function};
	if (response.driver.comp_mask & MLX4_IB_QUERY_DEV_RESP_MASK_CORE_CLOCK_OFFSET)
		facts.clock = {clock_page, response.driver.hca_core_clock_offset};
	return facts;
}

Result<CqNumber> create_cq(Context &context, Cq &cq, QueueMemory &memory,
			   const ibv_cq_init_attr_ex &attributes)
{
	Message<struct ibv_create_cq_ex, mlx4_ib_create_cq> command{
		.driver = {.buf_addr = memory.buffer.address(), .db_addr = cq.index_record.address()}};
	Message<ib_uverbs_ex_create_cq_resp, mlx4_ib_create_cq_resp> response{};
	TRY(from_errno(ibv_cmd_create_cq_ex(&context.verbs(), &attributes, &cq, &command.core,
					    sizeof(command), &response.core, sizeof(response), 0)));
	return CqNumber{response.driver.cqn};
}

Status resize_cq(Context &, Cq &cq, QueueMemory &memory, u32 capacity)
{
	Message<struct ibv_resize_cq, mlx4_ib_resize_cq> command{
		.driver = {.buf_addr = memory.buffer.address()}};
	ib_uverbs_resize_cq_resp response{};
	return from_errno(ibv_cmd_resize_cq(&cq.cq, capacity, &command.core, sizeof(command), &response,
					    sizeof(response)));
}

Result<SrqNumber> create_srq(Context &context, Srq &srq, ibv_srq_init_attr_ex attributes)
{
	const mlx4_ib_create_srq memory{.buf_addr = srq.memory.buffer.address(),
					.db_addr = srq.record.address()};
	Message<ib_uverbs_create_srq_resp, mlx4_ib_create_srq_resp> response{};
	if (attributes.srq_type == IBV_SRQT_XRC) {
		Message<ibv_create_xsrq, mlx4_ib_create_srq> command{.driver = memory};
		TRY(from_errno(ibv_cmd_create_srq_ex(&context.verbs(), &srq, &attributes, &command.core,
						     sizeof(command), &response.core, sizeof(response))));
	} else {
		ibv_srq_init_attr basic{attributes.srq_context, attributes.attr};
		Message<struct ibv_create_srq, mlx4_ib_create_srq> command{.driver = memory};
		TRY(from_errno(ibv_cmd_create_srq(attributes.pd, &srq.srq, &basic, &command.core,
						  sizeof(command), &response.core, sizeof(response))));
	}
	return SrqNumber{response.driver.srqn};
}

Status create_qp(Context &context, Qp &qp, ibv_qp_init_attr_ex attributes)
{
	// The kernel sizes the receive ring from these, and refuses an empty one.
	attributes.cap.max_recv_wr = qp.geometry.receive.capacity;
	attributes.cap.max_recv_sge = qp.geometry.receive.max_entries;

	Message<struct ibv_create_qp_ex, mlx4_ib_create_qp> command{
		.driver = {.buf_addr = qp.memory.buffer.address(),
			   .db_addr = qp.receive_record.address(),
			   .log_sq_bb_count = static_cast<u8>(qp.geometry.send.log_depth()),
			   .log_sq_stride = static_cast<u8>(qp.geometry.send.log_stride)}};
	ib_uverbs_ex_create_qp_resp response{};
	return from_errno(ibv_cmd_create_qp_ex2(&context.verbs(), &qp, &attributes, &command.core,
						sizeof(command), &response, sizeof(response)));
}

Result<u8> encode_rate(Context &, u8, u8 rate)
{
	return queue::connectx_rate_code(rate);
}

} // namespace

Status create_wq(Wq &wq, ibv_context &context, ibv_wq_init_attr attributes)
{
	attributes.max_wr = wq.geometry.receive.capacity;
	attributes.max_sge = wq.geometry.receive.max_entries;
	Message<struct ibv_create_wq, mlx4_ib_create_wq> command{
		.driver = {.buf_addr = wq.buffer.address(), .db_addr = wq.record.address()}};
	ib_uverbs_ex_create_wq_resp response{};
	return from_errno(ibv_cmd_create_wq(&context, &attributes, &wq, &command.core, sizeof(command),
					    &response, sizeof(response)));
}

Status modify_wq(Wq &wq, ibv_wq_attr &attributes)
{
	Message<struct ibv_modify_wq, mlx4_ib_modify_wq> command{};
	return from_errno(ibv_cmd_modify_wq(&wq, &attributes, &command.core, sizeof(command)));
}

Status create_spreader(Qp &qp, ibv_context &context, ibv_qp_init_attr_ex attributes)
{
	const ibv_rx_hash_conf &hash = attributes.rx_hash_conf;
	Message<struct ibv_create_qp_ex, mlx4_ib_create_qp_rss> command{
		.driver = {.rx_hash_fields_mask = hash.rx_hash_fields_mask,
			   .rx_hash_function = hash.rx_hash_function}};
	TRY(require(hash.rx_hash_key && hash.rx_hash_key_len == sizeof(command.driver.rx_hash_key),
		    EOPNOTSUPP));
	std::memcpy(command.driver.rx_hash_key, hash.rx_hash_key, hash.rx_hash_key_len);
	ib_uverbs_ex_create_qp_resp response{};
	return from_errno(ibv_cmd_create_qp_ex2(&context, &qp, &attributes, &command.core, sizeof(command),
						&response, sizeof(response)));
}

constinit const Abi mlx4_abi{
	.driver_id = RDMA_DRIVER_MLX4,
	.max_completions = (1U << 22) - 1,
	.firmware_patch_digits = 3,
	.registration_size = 0,
	.hidden_capabilities = IBV_DEVICE_RC_IP_CSUM,
	.open = open,
	.query_device = query_device,
	.create_cq = create_cq,
	.resize_cq = resize_cq,
	.create_srq = create_srq,
	.create_qp = create_qp,
	.encode_rate = encode_rate,
};

} // namespace ridge::provider
