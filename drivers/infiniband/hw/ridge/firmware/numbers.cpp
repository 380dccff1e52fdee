// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "firmware/numbers.hpp"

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

} // namespace ridge
