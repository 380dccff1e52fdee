// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A range of a process's memory, pinned, charged to its limit and mapped for the card.
#pragma once

#include "runtime/dma.hpp"

namespace ridge {

class UserMemory {
public:
	class Walk final : public PageWalk {
	public:
		explicit Walk(ib_umem *umem) : umem_(umem) { ib_umem_first_page(&iterator_, umem); }
		std::size_t count() const override { return ib_umem_num_pages(umem_); }
		BusAddress next() override { return BusAddress{ib_umem_next_page(&iterator_)}; }

	private:
		ib_umem *umem_;
		ib_block_iter iterator_;
	};

	// A queue or a doorbell record is pinned writable even if the card only reads it. Otherwise the
	// process's first store could move it to a page that the card does not see.
	static Result<UserMemory> pin(ib_device &device, UserAddress address, std::size_t size,
				      int access = IB_ACCESS_LOCAL_WRITE)
	{
		UserMemory memory;
		memory.umem_ =
			Umem{TRY(from_error_pointer(ib_umem_get(&device, raw(address), size, access)))};
		return memory;
	}

	Walk pages() const { return Walk{umem_.get()}; }

private:
	using Umem = Handle<ib_umem, ib_umem_release>;

	Umem umem_;
};

} // namespace ridge
