// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/queues/prefetcher.hpp"

namespace ridge::model::connectx {

using hw::connectx::send_prefetch_size;
using hw::connectx::wqe_block_size;
using hw::connectx::wqe_stamp;

Prefetcher::Prefetcher(const SendContext &context, const RingMemory &ring, bool enabled)
	: context_(context), ring_(ring), enabled_(enabled)
{
}

// Shipped drivers stamp as far as the size field says, and the largest stride overflows that field.
bool Prefetcher::stamps_expected() const
{
	return enabled_ && ring_.shape.stride() <= hw::max_wqe_size;
}

std::optional<u32> Prefetcher::unstamped_block(u32 counter) const
{
	for (u32 offset = wqe_block_size; offset < ring_.shape.stride() && stamps_expected();
	     offset += wqe_block_size) {
		const auto first = ring_.buffer->load<Be32>(ring_.offset_of(counter) + offset);
		if (first && first->value() != wqe_stamp)
			return offset;
	}
	return std::nullopt;
}

void Prefetcher::check_fresh_ring() const
{
	for (u32 counter = 0; counter < ring_.shape.entries(); ++counter) {
		const bool valid = is_posted(ring_, counter);
		if (valid || unstamped_block(counter)) {
			context_.monitor.broken(Rule::send_stamps,
						"QP %#x: at RST2INIT send WQE %u lacks its %s",
						raw(context_.qp), counter, valid ? "owner bit" : "stamps");
			return;
		}
	}
}

void Prefetcher::check_window(u64 posted, u64 retired)
{
	const u32 ahead = send_prefetch_size / ring_.shape.stride();
	if (!enabled_ || headroom_reported_)
		return;
	if (posted - retired + ahead >= ring_.shape.entries()) {
		headroom_reported_ = true;
		context_.monitor.broken(Rule::send_headroom,
					"QP %#x: %llu of %u send WQEs are in use, leaving no headroom",
					raw(context_.qp), posted - retired, ring_.shape.entries());
		return;
	}

	// iPXE stamps a ring only once. Software may be writing the WQE after the last one posted, even one
	// that was posted just now.
	for (stamps_checked_ = std::max(stamps_checked_, posted + 1); stamps_checked_ < posted + ahead;) {
		const u32 counter = stamps_checked_++;
		if (const auto offset = unstamped_block(counter); offset && !is_posted(ring_, counter - 1))
			context_.monitor.lapse(Rule::send_stamps,
					       "QP %#x: send WQE %u is not stamped at byte %u",
					       raw(context_.qp), counter, *offset);
	}
}

void Prefetcher::peek(u32 counter)
{
	if (is_posted(ring_, counter)) {
		if (auto &whole = kept_[counter].whole; !whole)
			whole = SendWqe::fetch(ring_, counter);
		return;
	}
	// The shipped driver finishes the second block of an MLX header before the gather entries in it.
	if (!stamps_expected() || context_.service == Service::mlx)
		return;

	for (u32 offset = wqe_block_size; offset < ring_.shape.stride(); offset += wqe_block_size) {
		const u64 at = ring_.offset_of(counter) + offset;
		if (ring_.buffer->load<Be32>(at).value_or(Be32{wqe_stamp}).value() == wqe_stamp)
			continue;
		if (const auto block = ring_.buffer->load<Block>(at))
			kept_[counter].blocks.try_emplace(offset, *block);
	}
}

void Prefetcher::check_final(u32 counter, const SendWqe &wqe)
{
	const auto node = kept_.extract(counter);
	if (!node)
		return;

	const Kept &kept = node.mapped();
	if (kept.whole && !kept.whole->same_as(wqe))
		context_.monitor.broken(Rule::wqe_write_order,
					"QP %#x: send WQE %u changed after its owner bit did",
					raw(context_.qp), counter);
	// This bit tells the card to read the WQE again.
	if (wqe.control().get(ControlSegment::big_lso_header))
		return;

	for (const auto &[offset, block] : kept.blocks) {
		const auto final = wqe.bytes().subspan(std::min<std::size_t>(offset, wqe.bytes().size()));
		if (!std::equal(block.begin(), block.begin() + std::min(block.size(), final.size()),
				final.begin()))
			context_.monitor.broken(
				Rule::wqe_write_order,
				"QP %#x: byte %u of send WQE %u lost its stamp before its block was finished",
				raw(context_.qp), offset, counter);
	}
}

} // namespace ridge::model::connectx
