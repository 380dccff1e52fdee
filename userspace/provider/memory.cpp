// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "memory.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include <sys/mman.h>
#include <unistd.h>

#include "context.hpp"

namespace ridge::provider {

std::size_t page_size()
{
	return getpagesize();
}

void *OnHeap::operator new(std::size_t size) noexcept
{
	const std::size_t whole_lines = (size + cache_line - 1) & -cache_line;
	void *object = std::aligned_alloc(cache_line, whole_lines);
	return object ? std::memset(object, 0, whole_lines) : nullptr;
}

void OnHeap::operator delete(void *object)
{
	std::free(object);
}

Mapping::~Mapping()
{
	if (is_fork_protected_)
		ibv_dofork_range(data_, size_);
	if (lender_)
		lender_->free(lender_->domain, lender_->context, data_, resource_type_);
	else if (share_)
		discard();
	else if (data_)
		munmap(data_, size_);
}

Status Mapping::reserve(std::size_t bytes)
{
	return map(bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// The first store could otherwise bring in a huge page. A kernel that has none refuses the advice.
Status Mapping::reserve_sparse(std::size_t bytes)
{
	TRY(reserve(bytes));
	madvise(data_, size_, MADV_NOHUGEPAGE);
	return {};
}

Status Mapping::allocate(std::size_t bytes, Arena *arena, const Allocator *allocator, BufferUse use)
{
	const std::size_t page = page_size();
	used_ = std::max<std::size_t>(bytes, 1);
	bytes = (used_ + page - 1) & -page;
	if (allocator)
		TRY(borrow(bytes, *allocator, use));
	if (!data_)
		TRY(arena && bytes <= Arena::largest_piece ? cut(bytes, *arena) : reserve(bytes));
	is_fork_protected_ = ibv_dontfork_range(data_, size_) == 0;
	return require(is_fork_protected_, ENOMEM);
}

// Leaves the mapping empty if the allocator wants the default.
Status Mapping::borrow(std::size_t bytes, const Allocator &allocator, BufferUse use)
{
	resource_type_ = u64{Context::of(allocator.domain->context).abi().driver_id} << 32 | raw(use);
	void *lent =
		allocator.allocate(allocator.domain, allocator.context, bytes, page_size(), resource_type_);
	if (lent == IBV_ALLOCATOR_USE_DEFAULT)
		return {};
	TRY(require(lent != nullptr, ENOMEM));
	lender_ = &allocator;
	data_ = static_cast<u8 *>(std::memset(lent, 0, bytes));
	size_ = bytes;
	return require(address() % page_size() == 0);
}

Status Mapping::cut(std::size_t bytes, Arena &arena)
{
	Arena::Piece piece = TRY(arena.take(bytes));
	data_ = piece.start;
	size_ = bytes;
	share_ = std::move(piece.share);
	return {};
}

Status Mapping::map_device_page(const ibv_context &context, u32 page, int protection)
{
	return map(page_size(), protection, MAP_SHARED, context.cmd_fd,
		   static_cast<off_t>(page * page_size()));
}

void Mapping::discard() const
{
	if (!lender_)
		madvise(data_, size_, MADV_DONTNEED);
}

Status Mapping::map(std::size_t bytes, int protection, int flags, int fd, off_t offset)
{
	void *mapped = mmap(nullptr, bytes, protection, flags, fd, offset);
	if (mapped == MAP_FAILED)
		return Error{errno};
	data_ = static_cast<u8 *>(mapped);
	size_ = bytes;
	return {};
}

void Region::release()
{
	if (std::exchange(is_registered_, false))
		ibv_cmd_dereg_mr(&region_);
}

Status Region::cover(ibv_pd &pd, const Mapping &memory, u64 address, int access)
{
	TRY(Context::of(pd.context)
		    .register_memory(pd, memory.data(), memory.used(), address, access, region_));
	is_registered_ = true;
	return {};
}

} // namespace ridge::provider
