// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Completion queues.
#include <cstring>

#include "context.hpp"

namespace ridge::provider {

namespace {

int check_features(const Context &context, const ibv_cq_init_attr_ex &attributes, u32 flags)
{
	// A timestamp takes the place of the source LID and the SL.
	constexpr u64 stamp = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP,
		      displaced = IBV_WC_EX_WITH_SLID | IBV_WC_EX_WITH_SL;
	const bool can_stamp = context.has_timestamps() && !(attributes.wc_flags & displaced);
	if (!check_comp_mask(attributes.comp_mask, IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD))
		return EINVAL;
	const bool supported =
		check_comp_mask(flags, IBV_CREATE_CQ_ATTR_SINGLE_THREADED) &&
		check_comp_mask(attributes.wc_flags, IBV_WC_STANDARD_FLAGS | (can_stamp ? stamp : 0));
	return supported ? 0 : EOPNOTSUPP;
}

} // namespace

int Cq::create(ibv_context *owner, const ibv_cq_init_attr_ex *attributes)
{
	Context &opened = Context::of(owner);
	const u32 flags = attributes->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attributes->flags : 0;
	if (const int error = check_features(opened, *attributes, flags))
		return error;
	if (attributes->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) {
		parent.adopt(attributes->parent_domain);
		if (!belongs_to(parent.get(), owner))
			return EINVAL;
	}
	const auto geometry =
		queue::plan_cq(opened.abi().max_completions, attributes->cqe, opened.cqe_size());
	if (!geometry)
		return EINVAL;

	const bool is_locked = !parent.thread() && !(flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
	if (const int error = find_ring(*geometry, ring_))
		return error;
	if (const int error = opened.records().take(index_record, Records::Type::cq_index, !is_locked))
		return error;
	if (const int error = opened.records().take(arm_record, Records::Type::cq_arm, !is_locked))
		return error;
	data_path.init({.format = opened.format(),
			.geometry = *geometry,
			.buffer = {ring_->buffer.data()},
			.uar = opened.uar(),
			.index_record = index_record.data(),
			.arm_record = arm_record.data(),
			.table = &opened.qps(),
			.liveness = opened.liveness()});
	data_path.ring().lock.set_needed(is_locked);
	data_path.ring().arm_lock.set_needed(is_locked);

	const ibv_cq_init_attr_ex request{.cqe = geometry->capacity(),
					  .channel = attributes->channel,
					  .comp_vector = attributes->comp_vector,
					  .wc_flags = attributes->wc_flags};
	CqNumber number{};
	if (const int error = opened.abi().create_cq(opened, *this, *ring_, request, number))
		return error;
	data_path.set_number(number);
	offer_extended_polling(cq_ex, opened.format(), is_locked);
	return 0;
}

int Cq::resize(int completions)
{
	Context &opened = Context::of(cq.context);
	const auto geometry = queue::plan_cq(opened.abi().max_completions, completions, opened.cqe_size());
	if (!geometry)
		return EINVAL;
	const Guard guard{resize_mutex_};
	if (geometry->depth == ring_->depth)
		return 0;

	Ring *other = nullptr;
	if (const int error = find_ring(*geometry, other))
		return error;
	int error = raw(data_path.begin_resize(*geometry, {other->buffer.data()}));
	if (!error) {
		error = opened.abi().resize_cq(opened, *this, *other, geometry->capacity());
		if (!error)
			data_path.finish_resize();
		if (!error || !data_path.cancel_resize())
			std::swap(ring_, other);
	}
	other->region.release();
	other->buffer.discard();
	return error;
}

// Gives a zeroed one.
int Cq::find_ring(const queue::CqGeometry &geometry, Ring *&ring)
{
	for (ring = rings_.get(); ring; ring = ring->next.get()) {
		if (ring->depth == geometry.depth) {
			std::memset(ring->buffer.data(), 0, geometry.bytes());
			return 0;
		}
	}

	std::unique_ptr<Ring> fresh{new Ring{}};
	if (const int error =
		    fresh ? fresh->buffer.allocate(geometry.bytes(), parent.allocator(), BufferUse::cq)
			  : ENOMEM)
		return error;
	fresh->depth = geometry.depth;
	fresh->next = std::move(rings_);
	rings_ = std::move(fresh);
	ring = rings_.get();
	return 0;
}

} // namespace ridge::provider
