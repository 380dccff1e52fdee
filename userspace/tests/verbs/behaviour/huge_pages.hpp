// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#pragma once

#include <fstream>

#include <sys/mman.h>

#include "support/verbs.hpp"

namespace ridge::test {

// Zeroed pages of 2 MiB. A guest reserves none, so this lets the kernel find them on demand.
struct HugePages {
	static constexpr u32 size = 2 << 20;

	explicit HugePages(u32 count)
	{
		std::ofstream{"/proc/sys/vm/nr_overcommit_hugepages"} << count;
		void *start = mmap(nullptr, count * size, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);
		check_errno(start != MAP_FAILED, "map huge pages");
		bytes = {static_cast<u8 *>(start), count * size};
	}
	HugePages(const HugePages &) = delete;
	~HugePages() { munmap(bytes.data(), bytes.size()); }

	std::span<u8> bytes;
};

} // namespace ridge::test
