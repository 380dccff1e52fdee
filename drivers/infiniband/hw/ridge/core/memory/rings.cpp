// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/memory/rings.hpp"

namespace ridge::inline core {

Result<Ring> Rings::allocate(std::size_t size, PdNumber pd, Writer writer, Payer payer)
{
	// Even a QP with no WQEs has a buffer.
	size = max(size, 1);

	auto buffer = TRY(make<PagedBuffer>(TRY(PagedBuffer::create(dma_, size, payer))));
	auto pages = buffer->pages();
	const PagedBuffer::View view = buffer->view();
	Ring ring = TRY(
		adopt(std::move(pages), AnyHandle{std::move(buffer)}, round_up(size, page_size), pd, writer));
	ring.view_ = view;
	return ring;
}

Result<Ring> Rings::adopt(PageWalk &&pages, AnyHandle pinned, std::size_t size, PdNumber pd, Writer writer)
{
	Ring ring;
	ring.pages_ = std::move(pinned);
	ring.translation_ = TRY(regions_.translate(std::move(pages)));
	if (queues_are_regions_) {
		const RegionSpec whole{pd, 0, size, writer == Writer::card ? access::local_write : 0};
		ring.region_ = TRY(make<Region>());
		*ring.region_ = TRY(regions_.create({MptKind::region, whole, &ring.translation_}));
		ring.key_ = ring.region_->key;
	}
	return ring;
}

// The card checks the key, its PD and its bounds at every access.
Ring Rings::adopt(u32 key)
{
	Ring ring;
	ring.key_ = key;
	return ring;
}

} // namespace ridge::inline core
