// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The mthca ABI: each queue is a memory region at address 0, and a doorbell record goes by page and index.
#include <algorithm>

#include <rdma/mthca-abi.h>

#include "context.hpp"

namespace ridge::provider {

namespace {

using Type = Records::Type;

int open(verbs_context &context, u32, u32 wanted, ContextFacts &facts)
{
	mthca_alloc_ucontext_resp answer{};
	const int error = request_context(context, wanted, &answer, sizeof(answer), facts);
	facts.qp_table_size = answer.qp_tab_size;
	facts.record_context_size = answer.uarc_size;
	return error;
}

int query_device(ibv_context &context, const ibv_query_device_ex_input *input, ibv_device_attr_ex &attributes,
		 std::size_t size, u64 &firmware_version, std::optional<ClockPlace> &)
{
	ib_uverbs_ex_query_device_resp response{};
	std::size_t response_size = sizeof(response);
	const int error =
		ibv_cmd_query_device_any(&context, input, &attributes, size, &response, &response_size);
	firmware_version = response.base.fw_ver;
	return error;
}

int register_queue(ibv_pd &pd, QueueMemory &memory, int access = 0)
{
	return memory.region.cover(pd, memory.buffer, 0, access);
}

int create_cq(Context &context, Cq &cq, QueueMemory &memory, const ibv_cq_init_attr_ex &attributes,
	      CqNumber &number)
{
	if (const int error = register_queue(context.private_pd(), memory, IBV_ACCESS_LOCAL_WRITE))
		return error;

	Message<struct ibv_create_cq_ex, mthca_create_cq> command{
		.driver = {.lkey = memory.region.key(),
			   .pdn = raw(context.private_pd().number),
			   .arm_db_page = cq.arm_record.page_address(),
			   .set_db_page = cq.index_record.page_address(),
			   .arm_db_index = context.records().index_of(cq.arm_record, Type::cq_arm),
			   .set_db_index = context.records().index_of(cq.index_record, Type::cq_index)}};
	Message<ib_uverbs_ex_create_cq_resp, mthca_create_cq_resp> response{};
	const int error = ibv_cmd_create_cq_ex(&context.verbs(), &attributes, &cq, &command.core,
					       sizeof(command), &response.core, sizeof(response), 0);
	number = CqNumber{response.driver.cqn};
	return error;
}

int resize_cq(Context &context, Cq &cq, QueueMemory &memory, u32 capacity)
{
	if (const int error = register_queue(context.private_pd(), memory, IBV_ACCESS_LOCAL_WRITE))
		return error;
	Message<struct ibv_resize_cq, mthca_resize_cq> command{.driver = {.lkey = memory.region.key()}};
	ib_uverbs_resize_cq_resp response{};
	return ibv_cmd_resize_cq(&cq.cq, capacity, &command.core, sizeof(command), &response,
				 sizeof(response));
}

int create_srq(Context &context, Srq &srq, ibv_srq_init_attr_ex attributes, SrqNumber &number)
{
	ibv_srq_init_attr basic{attributes.srq_context, attributes.attr};
	if (const int error = register_queue(*attributes.pd, srq.memory))
		return error;

	Message<struct ibv_create_srq, mthca_create_srq> command{
		.driver = {.lkey = srq.memory.region.key(),
			   .db_index = context.records().index_of(srq.record, Type::shared_receive),
			   .db_page = srq.record.page_address()}};
	Message<ib_uverbs_create_srq_resp, mthca_create_srq_resp> response{};
	const int error = ibv_cmd_create_srq(attributes.pd, &srq.srq, &basic, &command.core, sizeof(command),
					     &response.core, sizeof(response));
	number = SrqNumber{response.driver.srqn};
	return error;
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

int create_qp(Context &context, Qp &qp, ibv_qp_init_attr_ex attributes)
{
	if (const int error = register_queue(*attributes.pd, qp.memory))
		return error;

	Message<struct ibv_create_qp_ex, mthca_create_qp> command{
		.driver = {.lkey = qp.memory.region.key(),
			   .sq_db_page = qp.send_record.page_address(),
			   .rq_db_page = qp.receive_record.page_address(),
			   .sq_db_index = context.records().index_of(qp.send_record, Type::send),
			   .rq_db_index = context.records().index_of(qp.receive_record, Type::receive)}};
	ib_uverbs_ex_create_qp_resp response{};
	const int error = ibv_cmd_create_qp_ex2(&context.verbs(), &qp, &attributes, &command.core,
						sizeof(command), &response, sizeof(response));
	if (!error)
		keep_within(attributes.cap, context.format(), qp.geometry);
	return error;
}

int encode_rate(Context &context, u8 port, ibv_rate rate, u8 &code)
{
	constexpr int base_mbps = 2500;
	PortFacts facts{};
	const int error = context.port_facts(port, facts);
	code = queue::infinihost_rate_code(context.format(), ibv_rate_to_mbps(rate) / base_mbps, facts.rate);
	return error;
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
