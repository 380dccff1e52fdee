// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Completion queues.
#include <cstring>

#include "context.hpp"

namespace ridge::provider {

namespace {

Status check_features(const Context &context, const ibv_cq_init_attr_ex &attributes, u32 flags)
{
	// A timestamp takes the place of the source LID and the SL.
	constexpr u64 stamp = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP,
		      displaced = IBV_WC_EX_WITH_SLID | IBV_WC_EX_WITH_SL;
	const bool can_stamp = context.has_timestamps() && !(attributes.wc_flags & displaced);
	TRY(require(check_comp_mask(attributes.comp_mask,
				    IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD)));
	const bool supported =
		check_comp_mask(flags, IBV_CREATE_CQ_ATTR_SINGLE_THREADED) &&
		check_comp_mask(attributes.wc_flags, IBV_WC_STANDARD_FLAGS | (can_stamp ? stamp : 0));
	return require(supported, EOPNOTSUPP);
}

Result<queue::CqGeometry> plan(const Context &context, u32 completions)
{
	return valid(queue::plan_cq(context.abi().max_completions, completions, context.cqe_size()));
}

} // namespace

Status Cq::create(ibv_context *owner, const ibv_cq_init_attr_ex *attributes)
{
	Context &opened = Context::of(owner);
	const u32 flags = attributes->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attributes->flags : 0;
	TRY(check_features(opened, *attributes, flags));
	if (attributes->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) {
		parent.adopt(attributes->parent_domain);
		TRY(require(belongs_to(parent.get(), owner)));
	}
	const queue::CqGeometry geometry = TRY(plan(opened, attributes->cqe));
	TRY(opened.map_pages());

	const bool is_locked = !parent.thread() && !(flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
	ring_ = TRY(find_ring(opened, geometry));
	TRY(opened.records().take(index_record, Records::Type::cq_index, !is_locked));
	TRY(opened.records().take(arm_record, Records::Type::cq_arm, !is_locked));
	data_path.init({.format = opened.format(),
			.geometry = geometry,
			.buffer = {ring_->buffer.data()},
			.uar = opened.uar(),
			.index_record = index_record.data(),
			.arm_record = arm_record.data(),
			.table = &opened.qps(),
			.liveness = opened.liveness(),
			.xrc_queues = &xrc_queues,
			.has_ethernet = opened.has_ethernet()});
	data_path.ring().lock.set_needed(is_locked);
	data_path.ring().arm_lock.set_needed(is_locked);

	const ibv_cq_init_attr_ex request{.cqe = geometry.capacity(),
					  .channel = attributes->channel,
					  .comp_vector = attributes->comp_vector,
					  .wc_flags = attributes->wc_flags};
	data_path.set_number(TRY(opened.abi().create_cq(opened, *this, *ring_, request)));
	offer_extended_polling(cq_ex, opened.format(), opened.has_ethernet(), is_locked);
	return {};
}

Status Cq::resize(int completions)
{
	Context &opened = Context::of(cq.context);
	const queue::CqGeometry geometry = TRY(plan(opened, completions));
	const Guard guard{resize_mutex_};
	if (geometry.depth == ring_->depth)
		return {};

	Ring *other = TRY(find_ring(opened, geometry));
	const Status moved = move_to(other, geometry);
	other->region.release();
	other->buffer.discard();
	return moved;
}

// Afterwards `other` is the ring that is out of use.
Status Cq::move_to(Ring *&other, const queue::CqGeometry &geometry)
{
	Context &opened = Context::of(cq.context);
	TRY(from_errno(raw(data_path.begin_resize(geometry, {other->buffer.data()}))));
	const Status moved = opened.abi().resize_cq(opened, *this, *other, geometry.capacity());
	if (moved)
		data_path.finish_resize();
	// A card that reports a failure may have moved all the same.
	if (moved || !data_path.cancel_resize())
		std::swap(ring_, other);
	return moved;
}

// Gives a zeroed one.
Result<Cq::Ring *> Cq::find_ring(Context &opened, const queue::CqGeometry &geometry)
{
	for (Ring *ring = rings_.get(); ring; ring = ring->next.get()) {
		if (ring->depth == geometry.depth) {
			std::memset(ring->buffer.data(), 0, geometry.bytes());
			return ring;
		}
	}

	auto fresh = TRY(make<Ring>());
	TRY(fresh->buffer.allocate(geometry.bytes(), &opened.arena(), parent.allocator(), BufferUse::cq));
	fresh->depth = geometry.depth;
	fresh->next = std::move(rings_);
	rings_ = std::move(fresh);
	return rings_.get();
}

} // namespace ridge::provider
