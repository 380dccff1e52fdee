// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The mthca ABI: each queue is a memory region at address 0, and a doorbell record goes by page and index.
#include <algorithm>

#include <rdma/mthca-abi.h>

#include "context.hpp"

namespace ridge::provider {

namespace {

using Type = Records::Type;

int open(verbs_context &context, u32, ContextFacts &facts)
{
	ibv_get_context command{};
	Message<ib_uverbs_get_context_resp, mthca_alloc_ucontext_resp> response{};
	const int error =
		ibv_cmd_get_context(&context, &command, sizeof(command), &response.core, sizeof(response));
	facts = {.qp_table_size = response.driver.qp_tab_size,
		 .cqe_size = hw::cqe_size,
		 .record_context_size = response.driver.uarc_size};
	return error;
}

int register_queue(ibv_pd &pd, QueueMemory &memory, int access = 0)
{
	return memory.region.cover(pd, memory.buffer, 0, access);
}

int create_cq(Context &context, Cq &cq, const ibv_cq_init_attr_ex &attributes, CqNumber &number)
{
	if (const int error = register_queue(context.private_pd(), cq.memory, IBV_ACCESS_LOCAL_WRITE))
		return error;

	Message<struct ibv_create_cq, mthca_create_cq> command{
		.driver = {.lkey = cq.memory.region.key(),
			   .pdn = raw(context.private_pd().number),
			   .arm_db_page = cq.arm_record.page_address(),
			   .set_db_page = cq.index_record.page_address(),
			   .arm_db_index = context.records().index_of(cq.arm_record, Type::cq_arm),
			   .set_db_index = context.records().index_of(cq.index_record, Type::cq_index)}};
	Message<ib_uverbs_create_cq_resp, mthca_create_cq_resp> response{};
	const int error = ibv_cmd_create_cq(&context.verbs(), cq.geometry.capacity(), attributes.channel,
					    attributes.comp_vector, cq.plain(), &command.core,
					    sizeof(command), &response.core, sizeof(response));
	number = CqNumber{response.driver.cqn};
	return error;
}

int create_srq(ibv_pd &pd, Srq &srq, ibv_srq_init_attr attributes, SrqNumber &number)
{
	if (const int error = register_queue(pd, srq.memory))
		return error;

	Message<struct ibv_create_srq, mthca_create_srq> command{
		.driver = {
			.lkey = srq.memory.region.key(),
			.db_index =
				Context::of(pd.context).records().index_of(srq.record, Type::shared_receive),
			.db_page = srq.record.page_address()}};
	Message<ib_uverbs_create_srq_resp, mthca_create_srq_resp> response{};
	const int error = ibv_cmd_create_srq(&pd, &srq, &attributes, &command.core, sizeof(command),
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

int create_qp(ibv_pd &pd, Qp &qp, ibv_qp_init_attr attributes)
{
	if (const int error = register_queue(pd, qp.memory))
		return error;

	Context &context = Context::of(pd.context);
	Message<struct ibv_create_qp, mthca_create_qp> command{
		.driver = {.lkey = qp.memory.region.key(),
			   .sq_db_page = qp.send_record.page_address(),
			   .rq_db_page = qp.receive_record.page_address(),
			   .sq_db_index = context.records().index_of(qp.send_record, Type::send),
			   .rq_db_index = context.records().index_of(qp.receive_record, Type::receive)}};
	ib_uverbs_create_qp_resp response{};
	const int error = ibv_cmd_create_qp(&pd, &qp, &attributes, &command.core, sizeof(command), &response,
					    sizeof(response));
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
	.open = open,
	.create_cq = create_cq,
	.create_srq = create_srq,
	.create_qp = create_qp,
	.encode_rate = encode_rate,
};

} // namespace ridge::provider
