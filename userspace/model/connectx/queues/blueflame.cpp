// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/queues/blueflame.hpp"

#include <utility>

namespace ridge::model::connectx {

using hw::connectx::wqe_block_size;

BlueFlame::BlueFlame(Monitor &monitor, u32 register_size)
	: monitor_(monitor), half_size_(std::clamp(register_size / 2, wqe_block_size, max_half_size))
{
}

std::optional<SendWqe> BlueFlame::write(UarIndex uar, u32 offset, std::span<const u8> data)
{
	const u32 half = offset / half_size_;
	const u32 start = offset % half_size_;
	if (start + data.size() > half_size_) {
		monitor_.broken(Rule::blueflame_copy, "UAR %u: a write overruns half a BlueFlame register",
				raw(uar));
		return std::nullopt;
	}

	Register &target = pages_[uar][half / 2];
	if (target.filling && target.filling != half) {
		monitor_.broken(Rule::blueflame_copy,
				"UAR %u: a BlueFlame copy stops short of a whole 64-byte unit", raw(uar));
		target.last_filled = target.filling;
		target.written.reset();
	}
	target.filling = half;
	std::ranges::copy(data, target.bytes.begin() + start);
	for (std::size_t i = 0; i < data.size(); ++i)
		target.written.set(start + i);
	return finish(uar, target);
}

// The parts may come in any order, so the copy is whole when no byte of its blocks is missing.
std::optional<SendWqe> BlueFlame::finish(UarIndex uar, Register &target)
{
	const u32 size = std::max(size_of(WqeReader{target.bytes}.peek<ControlSegment>()), hw::wqe_unit);
	const u32 padded =
		std::min((size + wqe_block_size - 1) / wqe_block_size * wqe_block_size, half_size_);
	if ((~target.written << (max_half_size - padded)).any())
		return std::nullopt;

	if (target.last_filled == target.filling)
		monitor_.broken(Rule::blueflame_copy,
				"UAR %u: two BlueFlame copies in a row use the same half", raw(uar));
	target.last_filled = std::exchange(target.filling, std::nullopt);
	target.written.reset();
	return SendWqe{std::span{target.bytes}.first(std::min(size, half_size_))};
}

void BlueFlame::forget_turns(UarIndex uar)
{
	if (const auto page = pages_.find(uar); page != pages_.end())
		for (auto &[index, each] : page->second)
			each.last_filled.reset();
}

} // namespace ridge::model::connectx
