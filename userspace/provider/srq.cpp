// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Shared receive queues, plain and XRC.
#include "context.hpp"

namespace ridge::provider {

namespace {

// Fills in the type.
int check(const Context &context, ibv_srq_init_attr_ex &wanted)
{
	constexpr u32 xrc_parts = IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
	if (!(wanted.comp_mask & IBV_SRQ_INIT_ATTR_TYPE))
		wanted.srq_type = IBV_SRQT_BASIC;
	const bool is_xrc = wanted.srq_type == IBV_SRQT_XRC;
	if (is_xrc ? !context.has(IBV_DEVICE_XRC) : wanted.srq_type != IBV_SRQT_BASIC)
		return EOPNOTSUPP;

	const ibv_context *owner = &context.verbs();
	const bool is_complete =
		belongs_to(wanted.pd, owner) &&
		(!is_xrc || ((wanted.comp_mask & xrc_parts) == xrc_parts && belongs_to(wanted.xrcd, owner) &&
			     belongs_to(wanted.cq, owner)));
	return is_complete && wanted.comp_mask < IBV_SRQ_INIT_ATTR_RESERVED ? 0 : EINVAL;
}

} // namespace

int Srq::create(ibv_context *owner, ibv_srq_init_attr_ex *attributes)
{
	Context &opened = Context::of(owner);
	ibv_srq_init_attr_ex wanted = *attributes;
	if (const int error = check(opened, wanted))
		return error;

	// What the formats can express. The kernel applies the device's own limits.
	const queue::Limits ceiling{.format = opened.format(),
				    .max_requests = hw::connectx::SrqLinkSegment::next_index.max,
				    .max_entries = (hw::max_wqe_size - queue::first_segment_size) /
						   queue::entry_size};
	const auto planned = queue::plan_srq(ceiling, wanted.attr.max_wr, wanted.attr.max_sge);
	if (!planned)
		return EINVAL;
	geometry = *planned;

	parent.adopt(wanted.pd);
	if (const int error = memory.buffer.allocate(geometry.bytes(), parent.allocator(), BufferUse::srq))
		return error;
	if (const int error = ids.allocate(geometry.id_count()))
		return error;
	if (const int error = opened.records().take(record, Records::Type::shared_receive, parent.thread()))
		return error;
	data_path.init({.format = opened.format(),
			.geometry = geometry,
			.buffer = {memory.buffer.data()},
			.uar = opened.uar(),
			.ids = ids.data(),
			.record = record.data()});
	data_path.queue().lock.set_needed(!parent.thread());

	const Guard guard{opened.qps().mutex};
	SrqNumber number{};
	if (const int error = opened.abi().create_srq(opened, *this, wanted, number))
		return error;
	data_path.set_number(number);
	srq.context = owner;
	srq.srq_context = wanted.srq_context;
	srq.pd = wanted.pd;
	srq_type = wanted.srq_type;
	if (srq_type == IBV_SRQT_XRC) {
		complete_on(as<Cq>(cq));
		as<Cq>(cq).data_path.list(data_path.queue());
	}
	attributes->attr.max_wr = geometry.capacity;
	attributes->attr.max_sge = geometry.max_entries;
	return 0;
}

// A poll frees the SRQ's entries, so a CQ outside its thread domain brings the lock back.
void Srq::complete_on(const Cq &receive_cq)
{
	if (parent.thread() && receive_cq.parent.thread() != parent.thread())
		data_path.queue().lock.set_needed(true);
}

int Srq::destroy()
{
	// Once the kernel has freed the number, a new XRC SRQ may get it.
	const Guard guard{Context::of(srq.context).qps().mutex};
	const int error = ibv_cmd_destroy_srq(&srq);
	if (!error && srq_type == IBV_SRQT_XRC)
		as<Cq>(cq).data_path.purge(data_path.queue());
	return error;
}

} // namespace ridge::provider
