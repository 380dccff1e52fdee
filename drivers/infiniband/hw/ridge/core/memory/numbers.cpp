// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/memory/numbers.hpp"

#include <bit>

#include "runtime/arithmetic.hpp"

namespace ridge::inline core {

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

Result<NumberPool::Number> NumberPool::take_early(u32 usable, u32 period)
{
	const u32 blocks = divide_up(end_, period), from = next_.load() / period;
	for (u32 step = 0; step < blocks; ++step) {
		const u32 block = (from + step) % blocks * period;
		const u32 first = max(block, first_), end = min(block + usable, end_);
		u32 number = 0;
		const int error =
			first < end ? xa_take_number(&used_, &number, first, end - 1, GFP_KERNEL) : -EBUSY;
		if (error == -EBUSY)
			continue;
		TRY(from_errno(error));
		if (reuse_ == Reuse::late)
			next_.store(number + 1);
		return Number{*this, number};
	}
	return Error{ENOSPC};
}

// Single numbers are taken from the bottom, so ranges are sought from the top.
Result<NumberPool::Range> NumberPool::take_range(u32 count)
{
	TRY(require(count > 0 && std::bit_floor(count) == count));
	for (u32 end = end_ / count * count; end >= u64{first_} + count; end -= count) {
		Span span{.first = end - count, .count = 0};
		int error = 0;
		for (u32 number = span.first; number < end && error == 0; ++number) {
			error = xa_take_number(&used_, &number, number, number, GFP_KERNEL);
			span.count += error == 0;
		}
		Range range{*this, span};
		if (error == 0)
			return range;
		TRY(require(error == -EBUSY, -error));
		cond_resched();
	}
	return Error{ENOSPC};
}

void NumberPool::take_back(Span span)
{
	for (u32 offset = 0; offset < span.count; ++offset)
		take_back(span.first + offset);
}

} // namespace ridge::inline core
