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

int SlotPool::take(Slot &slot, u32 max_pages, bool is_isolated, ibv_pd *pd)
{
	const Guard guard{mutex_};
	const u32 width = is_isolated ? cache_line / slot_size_ : 1;
	std::unique_ptr<SlotPage> *link = &pages_;
	std::optional<u32> room;
	for (; *link; link = &(*link)->next) {
		room = find_room(**link, width);
		if (room)
			break;
	}
	if (!*link) {
		if (const int error = page_count_ < max_pages ? add_page(*link, pd) : ENOMEM)
			return error;
	}

	SlotPage &page = **link;
	const u32 position = room.value_or(0);
	for (u32 i = 0; i < width; ++i)
		page.taken[position + i] = true;
	page.used += width;

	const u32 place = growth_ == Growth::upward ? position : slots_per_page() - 1 - position;
	slot.pool_ = this;
	slot.page_ = &page;
	slot.data_ = page.memory.data() + place * slot_size_;
	slot.position_ = position;
	slot.width_ = width;
	return 0;
}

std::optional<u32> SlotPool::find_room(const SlotPage &page, u32 width) const
{
	if (page.used + width > slots_per_page())
		return std::nullopt;
	for (u32 position = 0; position < slots_per_page(); position += width) {
		u32 free = 0;
		while (free < width && !page.taken[position + free])
			++free;
		if (free == width)
			return position;
	}
	return std::nullopt;
}

int SlotPool::drain()
{
	const Guard guard{mutex_};
	for (const SlotPage *page = pages_.get(); page; page = page->next.get())
		if (page->used != 0)
			return EBUSY;
	while (pages_)
		pages_ = std::move(pages_->next);
	page_count_ = 0;
	return 0;
}

u32 SlotPool::page_count()
{
	const Guard guard{mutex_};
	return page_count_;
}

int SlotPool::add_page(std::unique_ptr<SlotPage> &link, ibv_pd *pd)
{
	std::unique_ptr<SlotPage> page{new SlotPage};
	int error = page ? page->memory.allocate(slot_page_size) : ENOMEM;
	if (!error && pd)
		error = page->region.cover(*pd, page->memory, page->memory.address(), 0);
	if (error)
		return error;
	page->ordinal = page_count_++;
	link = std::move(page);
	return 0;
}

void SlotPool::give_back(const Slot &slot)
{
	const Guard guard{mutex_};
	std::memset(slot.data_, 0, slot_size_);
	for (u32 i = 0; i < slot.width_; ++i)
		slot.page_->taken[slot.position_ + i] = false;
	slot.page_->used -= slot.width_;
}

void Records::init(queue::Format format, u32 context_size)
{
	format_ = format;
	context_size_ = context_size;
}

int Records::take(Slot &slot, Type type, bool is_isolated)
{
	const bool from_bottom = hw::infinihost::grows_from_bottom(type);
	if (format_ == queue::Format::tavor)
		return 0;
	// ConnectX has no send record, and keeps a CQ's arm record beside its index.
	if (format_ == queue::Format::connectx)
		return from_bottom ? 0 : bottom_.take(slot, std::numeric_limits<u32>::max(), is_isolated);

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
