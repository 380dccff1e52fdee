// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Completion queues, plain and extended.
#include "context.hpp"

namespace ridge::provider {

namespace {

int check_features(const ibv_cq_init_attr_ex &attributes)
{
	const u32 flags = attributes.comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attributes.flags : 0;
	const bool supported = check_comp_mask(attributes.comp_mask, IBV_CQ_INIT_ATTR_MASK_FLAGS) &&
			       check_comp_mask(flags, IBV_CREATE_CQ_ATTR_SINGLE_THREADED) &&
			       check_comp_mask(attributes.wc_flags, IBV_WC_STANDARD_FLAGS);
	return supported ? 0 : EOPNOTSUPP;
}

int next_poll(ibv_cq_ex *extended)
{
	Cq &cq = static_cast<Cq &>(*extended);
	if (cq.data_path.poll(1, &cq.current) == 0)
		return ENOENT;
	cq.wr_id = cq.current.wr_id;
	cq.status = cq.current.status;
	return 0;
}

void end_poll(ibv_cq_ex *extended)
{
	static_cast<Cq *>(extended)->batch_lock.unlock();
}

// A batch that fails to start is not ended by the caller.
int start_poll(ibv_cq_ex *extended, ibv_poll_cq_attr *attributes)
{
	if (attributes->comp_mask != 0)
		return EINVAL;
	static_cast<Cq *>(extended)->batch_lock.lock();
	const int error = next_poll(extended);
	if (error)
		end_poll(extended);
	return error;
}

template <auto member, class Value> Value read_current(ibv_cq_ex *extended)
{
	return static_cast<Cq *>(extended)->current.*member;
}

void offer_extended_polling(ibv_cq_ex &cq)
{
	cq.start_poll = start_poll;
	cq.next_poll = next_poll;
	cq.end_poll = end_poll;
	cq.read_opcode = read_current<&ibv_wc::opcode>;
	cq.read_vendor_err = read_current<&ibv_wc::vendor_err>;
	cq.read_byte_len = read_current<&ibv_wc::byte_len>;
	cq.read_imm_data = read_current<&ibv_wc::imm_data>;
	cq.read_qp_num = read_current<&ibv_wc::qp_num>;
	cq.read_src_qp = read_current<&ibv_wc::src_qp>;
	cq.read_wc_flags = read_current<&ibv_wc::wc_flags>;
	cq.read_slid = read_current<&ibv_wc::slid>;
	cq.read_sl = read_current<&ibv_wc::sl>;
	cq.read_dlid_path_bits = read_current<&ibv_wc::dlid_path_bits>;
}

} // namespace

int Cq::create(ibv_context *owner, const ibv_cq_init_attr_ex &attributes)
{
	Context &opened = Context::of(owner);
	if (const int error = check_features(attributes))
		return error;
	const auto planned = queue::plan_cq(opened.abi().max_completions, attributes.cqe, opened.cqe_size());
	if (!planned)
		return EINVAL;
	geometry = *planned;

	if (const int error = memory.buffer.allocate(geometry.bytes()))
		return error;
	if (const int error = opened.records().take(index_record, Records::Type::cq_index))
		return error;
	if (const int error = opened.records().take(arm_record, Records::Type::cq_arm))
		return error;
	data_path.init({.format = opened.format(),
			.geometry = geometry,
			.buffer = {memory.buffer.data()},
			.uar = opened.uar(),
			.index_record = index_record.data(),
			.arm_record = arm_record.data(),
			.table = &opened.qps()});

	CqNumber number{};
	if (const int error = opened.abi().create_cq(opened, *this, attributes, number))
		return error;
	data_path.set_number(number);
	offer_extended_polling(*this);
	return 0;
}

} // namespace ridge::provider
