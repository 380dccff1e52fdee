// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/memory/rings.hpp"

namespace ridge::inline core {

Result<Ring> Rings::allocate(std::size_t size, PdNumber pd, Writer writer, Payer payer)
{
	// Even a QP with no WQEs has a buffer.
	size = max(size, 1);

	Ring ring;
	ring.kernel_pages_ = TRY(PagedBuffer::create(dma_, size, payer));
	ring.translation_ = TRY(regions_.translate(ring.kernel_pages_.pages()));
	if (queues_are_regions_) {
		const u32 rights = writer == Writer::card ? access::local_write : 0;
		const RegionSpec whole{pd, 0, round_up(size, page_size), rights};
		ring.region_ = TRY(regions_.create({MptKind::region, whole, &ring.translation_}));
	}
	return ring;
}

Result<Ring> Rings::adopt(PageWalk &&pages, AnyHandle pinned)
{
	Ring ring;
	ring.user_pages_ = std::move(pinned);
	ring.translation_ = TRY(regions_.translate(std::move(pages)));
	return ring;
}

// The card checks the key, its PD and its bounds at every access.
Ring Rings::adopt(u32 key)
{
	Ring ring;
	ring.region_.key = key;
	return ring;
}

} // namespace ridge::inline core
