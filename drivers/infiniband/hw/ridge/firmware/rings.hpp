// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The buffers of queues, made known to the card.
#pragma once

#include "firmware/regions.hpp"
#include "runtime/user_memory.hpp"

namespace ridge {

// Where a process keeps a queue's buffer: an address to pin, or, if queues are regions, the key of a
// region that the process has registered.
struct UserRing {
	UserAddress address;
	u32 key;
};

// How a context names a buffer. Which of the two applies depends on Capabilities::queues_are_regions.
struct RingPlace {
	u64 mtt_address;
	u32 key;
};

class Ring {
public:
	Ring() = default;
	Ring(Ring &&) = default;
	// Member by member, the old pages would be freed before the card had let go of their region.
	Ring &operator=(Ring &&other) noexcept
	{
		region_.live = {};
		region_ = std::move(other.region_);
		translation_ = std::move(other.translation_);
		user_pages_ = std::move(other.user_pages_);
		kernel_pages_ = std::move(other.kernel_pages_);
		return *this;
	}

	RingPlace place() const { return {translation_.address, region_.key}; }
	// Only for a kernel ring.
	PagedBuffer::View view() const { return kernel_pages_.view(); }

private:
	friend class Rings;

	PagedBuffer kernel_pages_;
	UserMemory user_pages_;
	Translation translation_;
	Region region_;
};

class Rings {
public:
	enum class Writer : u8 { driver, card };

	Rings(Dma &dma, Regions &regions, bool queues_are_regions)
		: dma_(dma), regions_(regions), queues_are_regions_(queues_are_regions)
	{
	}

	// A region that backs a queue must be in that queue's PD (rule 17).
	Result<Ring> allocate(std::size_t size, PdNumber pd, Writer writer, Payer payer = Payer::caller);
	Result<Ring> adopt(ib_device &device, const UserRing &user, std::size_t size);

private:
	Dma &dma_;
	Regions &regions_;
	bool queues_are_regions_;
};

} // namespace ridge
