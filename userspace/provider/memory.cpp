// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "memory.hpp"

#include <algorithm>

#include <sys/mman.h>
#include <unistd.h>

#include "context.hpp"

namespace ridge::provider {

namespace {

std::size_t page_size()
{
	return sysconf(_SC_PAGESIZE);
}

} // namespace

Mapping::~Mapping()
{
	if (is_fork_protected_)
		ibv_dofork_range(data_, size_);
	if (data_)
		munmap(data_, size_);
}

int Mapping::allocate(std::size_t bytes)
{
	const std::size_t pages = std::max<std::size_t>((bytes + page_size() - 1) / page_size(), 1);
	if (const int error =
		    map(pages * page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))
		return error;
	is_fork_protected_ = ibv_dontfork_range(data_, size_) == 0;
	return is_fork_protected_ ? 0 : ENOMEM;
}

int Mapping::map_device_page(const ibv_context &context, u32 page)
{
	return map(page_size(), PROT_WRITE, MAP_SHARED, context.cmd_fd,
		   static_cast<off_t>(page * page_size()));
}

int Mapping::map(std::size_t bytes, int protection, int flags, int fd, off_t offset)
{
	void *mapped = mmap(nullptr, bytes, protection, flags, fd, offset);
	if (mapped == MAP_FAILED)
		return errno;
	data_ = static_cast<u8 *>(mapped);
	size_ = bytes;
	return 0;
}

Region::~Region()
{
	if (is_registered_)
		ibv_cmd_dereg_mr(&region_);
}

int Region::cover(ibv_pd &pd, const Mapping &memory, u64 address, int access)
{
	const int error =
		Context::of(pd.context)
			.register_memory(pd, memory.data(), memory.size(), address, access, region_);
	is_registered_ = error == 0;
	return error;
}

} // namespace ridge::provider
