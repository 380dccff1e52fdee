// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX doorbell records, which contexts name by bus address.
#include "chips/connectx/connectx.hpp"
#include "ridge/hw/connectx/doorbell.hpp"

namespace ridge::chips::connectx {
namespace {

// A CQ's one record also holds its arming, and a send queue has none.
bool has_record(RecordUse use)
{
	return use == RecordUse::cq_index || use == RecordUse::receive || use == RecordUse::shared_receive;
}

class PooledRecords final : public KernelRecords {
public:
	// A cache line each, so that the queues of different CPUs share none.
	Status start(Dma &dma) { return pool_.start(dma, "ridge-records", cache_line_size()); }

	Result<Record> allocate(RecordUse use) override
	{
		if (!has_record(use))
			return Record{};
		auto piece = TRY(pool_.allocate());
		Record record{.cpu = piece->cpu, .bus = piece->bus};
		TRY(record.keep(std::move(piece)));
		return record;
	}

private:
	DmaPool pool_;
};

// A process packs many records into a page, which is pinned once for all of them.
class PinnedRecords final : public UserRecords {
public:
	explicit PinnedRecords(ib_device &device) : device_(device) {}

	Result<Record> adopt(RecordUse use, const UserRecord &place) override
	{
		if (!has_record(use))
			return Record{};
		auto share = TRY(share_page(raw(place.address) / page_size));
		Record record{.bus = (*share)->bus + raw(place.address) % page_size};
		TRY(record.keep(std::move(share)));
		return record;
	}

private:
	struct Page {
		u64 number;
		UserMemory memory;
		BusAddress bus;
		u32 users;
	};
	using Share = Lease<PinnedRecords, Page *>;
	friend Share;

	Result<Share> share_page(u64 number)
	{
		const auto held = lock_.hold();
		Page *page = pages_.find(number);
		if (!page) {
			auto fresh = TRY(make<Page>());
			fresh->number = number;
			fresh->memory =
				TRY(UserMemory::pin(device_, UserAddress{number * page_size}, page_size));
			fresh->bus = fresh->memory.pages().next();
			page = TRY(pages_.insert(number, std::move(fresh)));
		}
		++page->users;
		return Share{*this, page};
	}

	void take_back(Page *page)
	{
		const auto held = lock_.hold();
		if (--page->users == 0)
			pages_.erase(page->number);
	}

	ib_device &device_;
	Mutex<"ridge.connectx.records"> lock_; // Guards pages_ and their users.
	OwningTable<Page> pages_;
};

} // namespace

Result<Box<KernelRecords>> ConnectX::kernel_records(UarIndex)
{
	auto records = TRY(make<PooledRecords>());
	TRY(records->start(pci_.dma()));
	return records;
}

Result<Box<UserRecords>> ConnectX::user_records(UarIndex, ib_device &device)
{
	return TRY(make<PinnedRecords>(device));
}

} // namespace ridge::chips::connectx
