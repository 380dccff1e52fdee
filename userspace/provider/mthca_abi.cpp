// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The mthca ABI: each queue is a memory region at address 0, and a doorbell record goes by page and index.
#include <algorithm>

#include <rdma/mthca-abi.h>

#include "context.hpp"

namespace ridge::provider {

namespace {

using Type = Records::Type;

Result<ContextFacts> open(verbs_context &context, u32, u32 wanted)
{
	mthca_alloc_ucontext_resp answer{};
	ContextFacts facts = TRY(request_context(context, wanted, &answer, sizeof(answer)));
	facts.qp_table_size = answer.qp_tab_size;
	facts.record_context_size = answer.uarc_size;
	return facts;
}

Result<DeviceFacts> query_device(ibv_context &context, const ibv_query_device_ex_input *input,
				 ibv_device_attr_ex &attributes, std::size_t size)
{
	ib_uverbs_ex_query_device_resp response{};
	std::size_t response_size = sizeof(response);
	TRY(from_errno(
		ibv_cmd_query_device_any(&context, input, &attributes, size, &response, &response_size)));
	return DeviceFacts{.firmware_version = response.base.fw_ver};
}

Status register_queue(ibv_pd &pd, QueueMemory &memory, int access = 0)
{
	return memory.region.cover(pd, memory.buffer, 0, access);
}

Result<CqNumber> create_cq(Context &context, Cq &cq, QueueMemory &memory,
			   const ibv_cq_init_attr_ex &attributes)
{
	TRY(register_queue(context.private_pd(), memory, IBV_ACCESS_LOCAL_WRITE));

	Message<struct ibv_create_cq_ex, mthca_create_cq> command{
		.driver = {.lkey = memory.region.key(),
			   .pdn = raw(context.private_pd().number),
			   .arm_db_page = cq.arm_record.page_address(),
			   .set_db_page = cq.index_record.page_address(),
			   .arm_db_index = context.records().index_of(cq.arm_record, Type::cq_arm),
			   .set_db_index = context.records().index_of(cq.index_record, Type::cq_index)}};
	Message<ib_uverbs_ex_create_cq_resp, mthca_create_cq_resp> response{};
	TRY(from_errno(ibv_cmd_create_cq_ex(&context.verbs(), &attributes, &cq, &command.core,
					    sizeof(command), &response.core, sizeof(response), 0)));
	return CqNumber{response.driver.cqn};
}

Status resize_cq(Context &context, Cq &cq, QueueMemory &memory, u32 capacity)
{
	TRY(register_queue(context.private_pd(), memory, IBV_ACCESS_LOCAL_WRITE));
	Message<struct ibv_resize_cq, mthca_resize_cq> command{.driver = {.lkey = memory.region.key()}};
	ib_uverbs_resize_cq_resp response{};
	return from_errno(ibv_cmd_resize_cq(&cq.cq, capacity, &command.core, sizeof(command), &response,
					    sizeof(response)));
}

Result<SrqNumber> create_srq(Context &context, Srq &srq, ibv_srq_init_attr_ex attributes)
{
	ibv_srq_init_attr basic{attributes.srq_context, attributes.attr};
	TRY(register_queue(*attributes.pd, srq.memory));

	Message<struct ibv_create_srq, mthca_create_srq> command{
		.driver = {.lkey = srq.memory.region.key(),
			   .db_index = context.records().index_of(srq.record, Type::shared_receive),
			   .db_page = srq.record.page_address()}};
	Message<ib_uverbs_create_srq_resp, mthca_create_srq_resp> response{};
	TRY(from_errno(ibv_cmd_create_srq(attributes.pd, &srq.srq, &basic, &command.core, sizeof(command),
					  &response.core, sizeof(response))));
	return SrqNumber{response.driver.srqn};
}

// Only the kernel knows the largest WQE that the firmware takes, which may be less than the stride.
void keep_within(const ibv_qp_cap &granted, queue::Format format, queue::QpGeometry &geometry)
{
	geometry.send.max_entries = std::min(geometry.send.max_entries, granted.max_send_sge);
	geometry.receive.max_entries = std::min(geometry.receive.max_entries, granted.max_recv_sge);
	geometry.max_inline = std::min(geometry.max_inline, granted.max_inline_data);
	geometry.max_send_size = queue::inline_end(
		format, queue::sizing::send_overhead(format, geometry.transport), geometry.max_inline);
}

Status create_qp(Context &context, Qp &qp, ibv_qp_init_attr_ex attributes)
{
	struct Request {
		mthca_create_qp stock;
		extension::QpBuffer buffer;
	};
	Message<struct ibv_create_qp_ex, Request> command{};
	if (context.takes_qp_buffers() && qp.geometry.bytes != 0)
		command.driver.buffer.address = qp.memory.buffer.address();
	else
		TRY(register_queue(*attributes.pd, qp.memory));
	command.driver.stock = {.lkey = qp.memory.region.key(),
				.sq_db_page = qp.send_record.page_address(),
				.rq_db_page = qp.receive_record.page_address(),
				.sq_db_index = context.records().index_of(qp.send_record, Type::send),
				.rq_db_index = context.records().index_of(qp.receive_record, Type::receive)};
	ib_uverbs_ex_create_qp_resp response{};
	TRY(from_errno(ibv_cmd_create_qp_ex2(&context.verbs(), &qp, &attributes, &command.core,
					     sizeof(command), &response, sizeof(response))));
	keep_within(attributes.cap, context.format(), qp.geometry);
	return {};
}

Result<u8> encode_rate(Context &context, u8 port, u8 rate)
{
	constexpr int base_mbps = 2500;
	const int mbps = ibv_rate_to_mbps(static_cast<ibv_rate>(rate));
	if (mbps < 0)
		return 0;
	return queue::infinihost_rate_code(context.format(), mbps / base_mbps,
					   TRY(context.port_facts(port)).rate);
}

} // namespace

constinit const Abi mthca_abi{
	.driver_id = RDMA_DRIVER_MTHCA,
	.max_completions = (1U << 17) - 1,
	.firmware_patch_digits = 1,
	.registration_size = sizeof(mthca_reg_mr),
	.hidden_capabilities = IBV_DEVICE_UD_IP_CSUM,
	.open = open,
	.query_device = query_device,
	.create_cq = create_cq,
	.resize_cq = resize_cq,
	.create_srq = create_srq,
	.create_qp = create_qp,
	.encode_rate = encode_rate,
};

} // namespace ridge::provider
