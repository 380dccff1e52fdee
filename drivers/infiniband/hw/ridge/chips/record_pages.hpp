// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The pages in which a process keeps its doorbell records. It packs many into each, and a page is pinned
// at least for as long as any of them is in use.
#pragma once

#include "firmware/firmware.hpp"
#include "runtime/table.hpp"
#include "runtime/user_memory.hpp"

namespace ridge::chips {

class RecordPages : Pinned {
public:
	struct Page {
		u64 key;
		UserAddress address;
		UserMemory memory;
		BusAddress bus;
		Undo known_to_card;
		u32 users;
	};
	using Share = Lease<RecordPages, Page *>;

	// A page of records is `size` bytes, aligned to that, and no larger than a host page.
	RecordPages(ib_device &device, std::size_t size) : device_(device), size_(size) {}

	// The first user of a key pins the page, and `Result<Undo> announce(BusAddress)` tells the card of
	// it. Later users must name the same page.
	template <class Announce> Result<Share> share(u64 key, UserAddress address, Announce announce)
	{
		const auto held = lock_.hold();
		Page *page = pages_.find(key);
		if (!page) {
			auto fresh = TRY(make<Page>());
			fresh->key = key;
			fresh->address = address;
			fresh->memory = TRY(UserMemory::pin(device_, address, size_));
			fresh->bus = fresh->memory.pages().next() + raw(address) % page_size;
			fresh->known_to_card = TRY(announce(fresh->bus));
			page = TRY(pages_.insert(key, std::move(fresh)));
		}
		TRY(require(page->address == address, EINVAL, "a page of doorbell records cannot move"));
		++page->users;
		return Share{*this, page};
	}

private:
	friend Share;

	// No shipped driver takes a page back from the card before its process closes the device.
	void take_back(Page *page)
	{
		const auto held = lock_.hold();
		if (--page->users == 0 && !page->known_to_card)
			pages_.erase(page->key);
	}

	ib_device &device_;
	const std::size_t size_;
	Mutex<"ridge.record_pages"> lock_; // Guards pages_ and their users.
	OwningTable<Page> pages_;
};

} // namespace ridge::chips
