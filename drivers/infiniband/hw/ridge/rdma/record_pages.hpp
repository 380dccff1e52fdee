// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The pages in which a process keeps its doorbell records. It packs many into each, and a page is pinned
// at least for as long as any of them is in use.
#pragma once

#include "core/memory/records.hpp"
#include "rdma/user_memory.hpp"
#include "runtime/table.hpp"

namespace ridge::rdma {

class RecordPages : Pinned {
public:
	RecordPages(ib_device &device, RecordFormat &format) : device_(device), format_(format) {}

	Result<Record> adopt(UarIndex uar, RecordUse use, const UserRecord &given)
	{
		const std::optional<RecordPlace> place = format_.locate(use, given);
		if (!place)
			return Record{};
		Share page = TRY(share(uar, *place));
		const BusAddress bus = page->bus + place->offset;
		return Record{.bus = bus, .index = place->index, .backing = AnyHandle{std::move(page)}};
	}

private:
	struct Page {
		RecordPages &owner;
		u64 key;
		UserAddress address;
		UserMemory memory;
		BusAddress bus;
		Undo known_to_card;
		u32 users;
	};
	static void release(Page *page) { page->owner.take_back(page); }
	using Share = Handle<Page, release>;

	// The first user of a key pins the page. Later users must name the same one.
	Result<Share> share(UarIndex uar, const RecordPlace &place)
	{
		const auto held = lock_.hold();
		Page *page = pages_.find(place.page_key);
		if (!page) {
			auto fresh = TRY(make<Page>(Page{*this, place.page_key, place.page}));
			fresh->memory = TRY(UserMemory::pin(device_, place.page, place.page_size));
			fresh->bus = TRY(fresh->memory.pages().next()).first + raw(place.page) % page_size;
			fresh->known_to_card = TRY(format_.announce(uar, place.page_key, fresh->bus));
			page = TRY(pages_.insert(place.page_key, std::move(fresh)));
		}
		TRY(require(page->address == place.page, EINVAL, "a page of doorbell records cannot move"));
		++page->users;
		return Share{page};
	}

	// No shipped driver takes a page back from the card before its process closes the device.
	void take_back(Page *page)
	{
		const auto held = lock_.hold();
		if (--page->users == 0 && !page->known_to_card)
			pages_.erase(page->key);
	}

	ib_device &device_;
	RecordFormat &format_;
	Mutex<"ridge.record_pages"> lock_; // Guards pages_ and their users.
	OwningTable<Page> pages_;
};

} // namespace ridge::rdma
