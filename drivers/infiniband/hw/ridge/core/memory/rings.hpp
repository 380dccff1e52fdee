// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The buffers of queues, made known to the card.
#pragma once

#include "core/memory/records.hpp"
#include "core/memory/regions.hpp"

namespace ridge::inline core {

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
		region_ = std::move(other.region_);
		translation_ = std::move(other.translation_);
		pages_ = std::move(other.pages_);
		view_ = other.view_;
		key_ = other.key_;
		return *this;
	}

	RingPlace place() const { return {translation_.address, key_}; }
	// Only for a kernel ring.
	PagedBuffer::View view() const { return view_; }

private:
	friend class Rings;

	AnyHandle pages_; // The kernel's, or a process's.
	Translation translation_;
	Box<Region> region_; // Only if the kernel has made one.
	PagedBuffer::View view_{};
	u32 key_ = 0;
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
	// A process's buffer: pages that `pinned` keeps in place, or, if queues are regions, one of its
	// regions.
	Result<Ring> adopt(PageWalk &&pages, AnyHandle pinned, std::size_t size, PdNumber pd, Writer writer);
	static Ring adopt(u32 key);

private:
	Dma &dma_;
	Regions &regions_;
	bool queues_are_regions_;
};

// Where a new queue gets its memory: from the kernel, or from the process that asks for it.
class QueueMemory {
public:
	virtual Result<Ring> ring(std::size_t size, PdNumber pd, Rings::Writer writer) = 0;
	virtual Result<Record> record(RecordUse use) = 0;

protected:
	~QueueMemory() = default;
};

} // namespace ridge::inline core
