// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Small things that the card reads from shared pages: doorbell records, and Tavor's address vectors.
#pragma once

#include <array>

#include "lock.hpp"
#include "memory.hpp"
#include "ridge/hw/infinihost/doorbell.hpp"
#include "ridge/queue/format.hpp"

namespace ridge::provider {

inline constexpr u32 slot_page_size = hw::infinihost::record_page_size;
inline constexpr u32 record_size = sizeof(hw::infinihost::DoorbellRecord);

class SlotPool;

// What a taker needs: any free slot, or a cache line to itself.
enum class Room : u8 { slot, line };

// The arrays of two are indexed by Room.
struct SlotPage : OnHeap {
	Mapping memory;
	Region region;
	u32 ordinal = 0; // in its pool
	// For each cache line, a bit for each of its slots.
	std::array<u8, slot_page_size / cache_line> taken{};
	// A bit for each cache line.
	std::array<u64, 2> lines_with{};
	// Its place in the pool's stacks.
	std::array<SlotPage *, 2> below{};
	std::array<bool, 2> is_stacked{};
	std::unique_ptr<SlotPage> next;
};

// It is zero when taken.
class Slot {
public:
	Slot() = default;
	Slot(const Slot &) = delete;
	~Slot();

	// The first three are 0 for a slot that was never taken.
	u8 *data() const { return data_; }
	u64 address() const { return reinterpret_cast<u64>(data_); }
	u64 page_address() const { return page_ ? page_->memory.address() : 0; }
	u32 key() const { return page_->region.key(); }
	// Counted through all the pool's pages, in the direction in which the pool grows.
	u32 ordinal() const;

private:
	friend class SlotPool;

	SlotPool *pool_ = nullptr;
	SlotPage *page_ = nullptr;
	u8 *data_ = nullptr;
	u32 position_ = 0;
	u8 bits_ = 0; // in SlotPage::taken
};

// Keeps its pages until it is drained or destroyed, because Arbel's kernel driver keeps them pinned.
class SlotPool {
public:
	enum class Growth : u8 { upward, downward };

	SlotPool(u32 slot_size, Growth growth) : slot_size_(slot_size), growth_(growth) {}

	// A new page is registered with `pd`, if there is one. An isolated slot has a cache line to itself.
	Status take(Slot &slot, u32 max_pages, bool is_isolated, ibv_pd *pd = nullptr);
	// Frees every page, unless a slot is in use.
	Status drain();

	u32 page_count();

private:
	friend class Slot;

	u32 slots_per_page() const { return slot_page_size / slot_size_; }
	u32 slots_per_line() const { return cache_line / slot_size_; }
	u8 whole_line() const { return (1 << slots_per_line()) - 1; }
	SlotPage *find_page(Room room);
	Result<SlotPage *> add_page(ibv_pd *pd);
	void mark(SlotPage &page, u32 line, u8 taken);
	void note_room(SlotPage &page, u32 line, Room room, bool has_room);
	void give_back(const Slot &slot);

	const u32 slot_size_;
	const Growth growth_;
	// Guards the pages.
	Mutex mutex_;
	std::unique_ptr<SlotPage> pages_;
	// For each Room, a stack of the pages that may have it.
	std::array<SlotPage *, 2> roomy_pages_{};
	u32 page_count_ = 0;
	u32 used_ = 0;
};

// The doorbell records of one context.
class Records {
public:
	using Type = hw::infinihost::RecordType;

	// `context_size` is the room that Arbel has for them.
	void init(queue::Format format, u32 context_size);

	// Leaves the slot empty if the chip has no record of that type.
	Status take(Slot &slot, Type type, bool is_isolated);
	// How the mthca ABI names a record.
	u32 index_of(const Slot &slot, Type type) const;

private:
	queue::Format format_{};
	u32 context_size_ = 0;
	// Keeps the two pools from growing into each other.
	Mutex mutex_;
	SlotPool bottom_{record_size, SlotPool::Growth::upward};
	SlotPool top_{record_size, SlotPool::Growth::downward};
};

} // namespace ridge::provider
