// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "firmware/rings.hpp"

namespace ridge {

Result<Ring> Rings::allocate(std::size_t size, PdNumber pd, Writer writer, Payer payer)
{
	// Even a QP with no WQEs has a buffer.
	size = max(size, 1);

	Ring ring;
	ring.kernel_pages_ = TRY(PagedBuffer::create(dma_, size, payer));
	ring.translation_ = TRY(regions_.translate(ring.kernel_pages_.pages()));
	if (queues_are_regions_) {
		const int access = writer == Writer::card ? IB_ACCESS_LOCAL_WRITE : ib_access_flags{};
		const RegionSpec whole{pd, 0, round_up(size, page_size), access};
		ring.region_ = TRY(regions_.create({MptKind::region, whole, &ring.translation_}));
	}
	return ring;
}

Result<Ring> Rings::adopt(ib_device &device, const UserRing &user, std::size_t size)
{
	Ring ring;
	if (queues_are_regions_) {
		// The card checks the key, its PD and its bounds at every access.
		ring.region_.key = user.key;
		return ring;
	}
	ring.user_pages_ = TRY(UserMemory::pin(device, user.address, size));
	ring.translation_ = TRY(regions_.translate(ring.user_pages_.pages()));
	return ring;
}

} // namespace ridge
