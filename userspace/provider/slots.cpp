// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "slots.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

namespace ridge::provider {

Slot::~Slot()
{
	if (pool_)
		pool_->give_back(*this);
}

u32 Slot::ordinal() const
{
	return page_->ordinal * pool_->slots_per_page() + position_;
}

Status SlotPool::take(Slot &slot, u32 max_pages, bool is_isolated, ibv_pd *pd)
{
	const Guard guard{mutex_};
	const Room room = is_isolated ? Room::line : Room::slot;
	SlotPage *page = find_page(room);
	if (!page) {
		TRY(require(page_count_ < max_pages, ENOMEM));
		page = TRY(add_page(pd));
	}

	const u32 line = std::countr_zero(page->lines_with[raw(room)]);
	const u32 first = std::countr_one(page->taken[line]);
	const u8 bits = is_isolated ? whole_line() : 1 << first;
	mark(*page, line, page->taken[line] | bits);
	++used_;

	const u32 position = line * slots_per_line() + first;
	const u32 place = growth_ == Growth::upward ? position : slots_per_page() - 1 - position;
	slot.pool_ = this;
	slot.page_ = page;
	slot.data_ = page->memory.data() + place * slot_size_;
	slot.position_ = position;
	slot.bits_ = bits;
	return {};
}

// Pages that have filled up are dropped from the stack on the way, each only once.
SlotPage *SlotPool::find_page(Room room)
{
	SlotPage *&top = roomy_pages_[raw(room)];
	while (top && top->lines_with[raw(room)] == 0) {
		top->is_stacked[raw(room)] = false;
		top = top->below[raw(room)];
	}
	return top;
}

void SlotPool::mark(SlotPage &page, u32 line, u8 taken)
{
	page.taken[line] = taken;
	note_room(page, line, Room::slot, taken != whole_line());
	note_room(page, line, Room::line, taken == 0);
}

inline void SlotPool::note_room(SlotPage &page, u32 line, Room room, bool has_room)
{
	u64 &lines = page.lines_with[raw(room)];
	lines = (lines & ~(1ULL << line)) | u64{has_room} << line;
	if (has_room && !std::exchange(page.is_stacked[raw(room)], true))
		page.below[raw(room)] = std::exchange(roomy_pages_[raw(room)], &page);
}

Status SlotPool::drain()
{
	const Guard guard{mutex_};
	TRY(require(used_ == 0, EBUSY));
	while (pages_)
		pages_ = std::move(pages_->next);
	roomy_pages_ = {};
	page_count_ = 0;
	return {};
}

u32 SlotPool::page_count()
{
	const Guard guard{mutex_};
	return page_count_;
}

Result<SlotPage *> SlotPool::add_page(ibv_pd *pd)
{
	auto page = TRY(make<SlotPage>());
	TRY(page->memory.allocate(slot_page_size));
	if (pd)
		TRY(page->region.cover(*pd, page->memory, page->memory.address(), 0));
	for (u32 line = 0; line < page->taken.size(); ++line)
		mark(*page, line, 0);
	page->ordinal = page_count_++;
	page->next = std::move(pages_);
	pages_ = std::move(page);
	return pages_.get();
}

void SlotPool::give_back(const Slot &slot)
{
	const Guard guard{mutex_};
	std::memset(slot.data_, 0, slot_size_);
	const u32 line = slot.position_ / slots_per_line();
	mark(*slot.page_, line, slot.page_->taken[line] & ~slot.bits_);
	--used_;
}

void Records::init(queue::Format format, u32 context_size)
{
	format_ = format;
	context_size_ = context_size;
}

Status Records::take(Slot &slot, Type type, bool is_isolated)
{
	const queue::Traits &traits = queue::traits_of(format_);
	const bool from_bottom = hw::infinihost::grows_from_bottom(type);
	if (!traits.has_records)
		return {};
	// ConnectX has no send record, and keeps a CQ's arm record beside its index.
	if (!traits.labels_records)
		return from_bottom ? Status{}
				   : bottom_.take(slot, std::numeric_limits<u32>::max(), is_isolated);

	// The two groups must not meet, so some pages between them stay unused.
	constexpr u32 gap = 2;
	const Guard guard{mutex_};
	const u32 pages = context_size_ / slot_page_size;
	const u32 unavailable = gap + (from_bottom ? top_ : bottom_).page_count();
	return (from_bottom ? bottom_ : top_).take(slot, pages - std::min(pages, unavailable), is_isolated);
}

u32 Records::index_of(const Slot &slot, Type type) const
{
	if (!slot.data())
		return 0;
	return hw::infinihost::grows_from_bottom(type) ? slot.ordinal()
						       : context_size_ / record_size - 1 - slot.ordinal();
}

} // namespace ridge::provider
