// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "firmware/numbers.hpp"

#include "runtime/arithmetic.hpp"

namespace ridge {

void NumberPool::start(u32 first, u32 end, Reuse reuse)
{
	first_ = first;
	end_ = end;
	reuse_ = reuse;
	next_.store(first);
}

Result<NumberPool::Number> NumberPool::take(gfp_t flags)
{
	TRY(require(first_ < end_, ENOSPC));
	const u32 from = next_.load();
	u32 number = 0;
	int error = xa_take_number(&used_, &number, from, end_ - 1, flags);
	if (error == -EBUSY && from != first_)
		error = xa_take_number(&used_, &number, first_, end_ - 1, flags);
	TRY(from_errno(error == -EBUSY ? -ENOSPC : error));

	if (reuse_ == Reuse::late)
		next_.store(number + 1);
	return Number{*this, number};
}

Status RunPool::start(u32 first, u32 end)
{
	constexpr u64 bits_per_word = 8 * sizeof(unsigned long);
	used_ = TRY(Array<unsigned long>::create(divide_up<u64>(end, bits_per_word)));
	end_ = end;
	lowest_free_ = first;
	return {};
}

Result<RunPool::Run> RunPool::take(u64 count)
{
	TRY(require(count > 0));
	TRY(require(count <= end_, ENOSPC));

	const auto held = lock_.hold();
	const u64 first = bitmap_find_next_zero_area(used_.data(), end_, lowest_free_, count);
	TRY(require(first + count <= end_, ENOSPC));

	const Extent extent{static_cast<u32>(first), static_cast<u32>(count)};
	bitmap_set(used_.data(), extent.first, extent.count);
	if (extent.first == lowest_free_)
		lowest_free_ += extent.count;
	return Run{*this, extent};
}

void RunPool::take_back(Extent extent)
{
	const auto held = lock_.hold();
	bitmap_clear(used_.data(), extent.first, extent.count);
	lowest_free_ = min(lowest_free_, extent.first);
}

} // namespace ridge
