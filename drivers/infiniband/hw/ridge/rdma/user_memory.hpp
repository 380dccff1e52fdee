// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A range of a process's memory, pinned, charged to its limit and mapped for the card.
#pragma once

#include "runtime/arithmetic.hpp"
#include "runtime/dma.hpp"
#include "runtime/rdma.hpp"

namespace ridge::rdma {

class UserMemory {
public:
	// Each element of the memory's scatter list is a run.
	class Walk final : public PageWalk {
	public:
		Walk(ib_umem *umem, std::size_t size) : umem_(umem), size_(size) {}
		std::size_t count() const override { return ib_umem_num_dma_blocks(umem_, size_); }

		Result<PageRun> next() override
		{
			TRY(require(taken_ < elements_, EFAULT));
			u64 start = 0, end = 0;
			element_ = sg_take_bus_range(element_, &start, &end);
			// An element that starts within a page goes on from the one before, whose run has
			// that page.
			const u64 first = (taken_++ == 0 ? start : start + size_ - 1) & -size_;
			return PageRun{BusAddress{first},
				       (end + size_ - 1 - first) >> std::countr_zero(size_)};
		}

	private:
		ib_umem *umem_;
		std::size_t size_;
		scatterlist *element_ = ib_umem_first_element(umem_);
		u32 elements_ = ib_umem_element_count(umem_);
		u32 taken_ = 0;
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

	// Part of a dma-buf, which its exporter may then not move.
	static Result<UserMemory> pin_shared(ib_device &device, int descriptor, u64 offset, std::size_t size,
					     int access)
	{
		UserMemory memory;
		memory.umem_ = Umem{TRY(
			from_error_pointer(ib_umem_get_dma_buf(&device, offset, size, descriptor, access)))};
		return memory;
	}

	bool is_writable() const { return ib_umem_is_writable(umem_.get()); }

	// The best of `sizes` for a region that starts at `start`, or 0 if none will do.
	std::size_t best_page_size(u64 sizes, u64 start)
	{
		return ib_umem_find_best_pgsz(umem_.get(), sizes, start);
	}

	// `size` is the host's page size, or the best one.
	Walk pages(std::size_t size = page_size) const { return {umem_.get(), size}; }

	// For the core, which only keeps the pages in place.
	AnyHandle into_handle() && { return AnyHandle{std::move(umem_)}; }

private:
	using Umem = Handle<ib_umem, ib_umem_release>;

	Umem umem_;
};

} // namespace ridge::rdma
