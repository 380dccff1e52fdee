// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Shared receive queues, plain and XRC.
#include "context.hpp"

namespace ridge::provider {

namespace {

// Fills in the type.
Status check(const Context &context, ibv_srq_init_attr_ex &wanted)
{
	constexpr u32 xrc_parts = IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
	if (!(wanted.comp_mask & IBV_SRQ_INIT_ATTR_TYPE))
		wanted.srq_type = IBV_SRQT_BASIC;
	const bool is_xrc = wanted.srq_type == IBV_SRQT_XRC;
	TRY(require(is_xrc ? context.has(IBV_DEVICE_XRC) : wanted.srq_type == IBV_SRQT_BASIC, EOPNOTSUPP));

	const ibv_context *owner = &context.verbs();
	TRY(require(belongs_to(wanted.pd, owner)));
	if (!is_xrc)
		return {};
	TRY(require((wanted.comp_mask & xrc_parts) == xrc_parts &&
		    wanted.comp_mask < IBV_SRQ_INIT_ATTR_RESERVED));
	return require(belongs_to(wanted.xrcd, owner) && belongs_to(wanted.cq, owner));
}

} // namespace

Status Srq::create(ibv_context *owner, ibv_srq_init_attr_ex *attributes)
{
	Context &opened = Context::of(owner);
	ibv_srq_init_attr_ex wanted = *attributes;
	TRY(check(opened, wanted));

	// What the formats can express. The kernel applies the device's own limits.
	const queue::Limits ceiling{.format = opened.format(),
				    .max_requests = hw::connectx::SrqLinkSegment::next_index.max,
				    .max_entries = (hw::max_wqe_size - queue::first_segment_size) /
						   queue::entry_size};
	geometry = TRY(valid(queue::plan_srq(ceiling, wanted.attr.max_wr, wanted.attr.max_sge)));

	TRY(opened.map_pages());
	parent.adopt(wanted.pd);
	TRY(memory.buffer.allocate(geometry.bytes(), &opened.arena(), parent.allocator(), BufferUse::srq));
	TRY(ids.allocate(geometry.id_count()));
	TRY(opened.records().take(record, Records::Type::shared_receive, parent.thread()));
	data_path.init({.format = opened.format(),
			.geometry = geometry,
			.buffer = {memory.buffer.data()},
			.uar = opened.uar(),
			.ids = ids.data(),
			.record = record.data()});
	data_path.queue().lock.set_needed(!parent.thread());

	const SrqNumber number = TRY(opened.abi().create_srq(opened, *this, wanted));
	data_path.set_number(number);
	srq.context = owner;
	srq.srq_context = wanted.srq_context;
	srq.pd = wanted.pd;
	srq_type = wanted.srq_type;
	if (srq_type == IBV_SRQT_XRC)
		TRY(enter_table(number));
	attributes->attr.max_wr = geometry.capacity;
	attributes->attr.max_sge = geometry.max_entries;
	return {};
}

Status Srq::enter_table(SrqNumber number)
{
	auto place = as<Cq>(cq).xrc_queues.place_of(number);
	if (!place) {
		ibv_cmd_destroy_srq(&srq);
		return place.error();
	}
	complete_on(as<Cq>(cq));
	place_ = place.take();
	*place_ = &data_path.queue();
	return {};
}

// A poll frees the SRQ's entries, so a CQ outside its thread domain brings the lock back.
void Srq::complete_on(const Cq &receive_cq)
{
	if (parent.thread() && receive_cq.parent.thread() != parent.thread())
		data_path.queue().lock.set_needed(true);
}

// The command waits until the SRQ's events are acknowledged, so no lock may be held over it. By the time it
// returns, a new SRQ may have the number. So an XRC SRQ leaves its CQ's table first.
Status Srq::destroy()
{
	if (srq_type != IBV_SRQT_XRC)
		return from_errno(ibv_cmd_destroy_srq(&srq));

	queue::CompletionQueue<Env> &completions = as<Cq>(cq).data_path;
	*place_ = nullptr;
	completions.purge_unknown_srqs();
	const Status destroyed = from_errno(ibv_cmd_destroy_srq(&srq));
	if (destroyed)
		completions.purge_unknown_srqs(); // Those that the card wrote meanwhile.
	else
		*place_ = &data_path.queue();
	return destroyed;
}

} // namespace ridge::provider
