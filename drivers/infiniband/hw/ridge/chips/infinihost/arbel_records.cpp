// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "chips/infinihost/arbel_records.hpp"

#include "firmware/object_table.hpp"
#include "ridge/hw/infinihost/doorbell.hpp"
#include "runtime/table.hpp"
#include "runtime/user_memory.hpp"

namespace ridge::chips::infinihost {
namespace {

using hw::infinihost::DoorbellRecord;
using hw::infinihost::record_page_size;

constexpr u32 records_per_page = record_page_size / sizeof(DoorbellRecord);

// CQ-arm and send records grow from the bottom of the context, and the others from its top (rule 38).
class IndexedRecords final : public KernelRecords {
public:
	Status start(const UarContext &context, Dma &dma)
	{
		log_ = dma.owner();
		count_ = context.size / sizeof(DoorbellRecord);
		from_bottom_.start(0, count_ / 2);
		from_top_.start(0, count_ / 2);
		return pages_.start(context.firmware, dma, {sizeof(DoorbellRecord), count_, 0, context.base},
				    record_page_size);
	}

	Result<Record> allocate(RecordUse use) override
	{
		const bool is_low = use == RecordUse::cq_arm || use == RecordUse::send;
		auto number = (is_low ? from_bottom_ : from_top_).take();
		if (!number)
			return explain_shortage(log_, "doorbell record", number.error());

		Record record{.index = is_low ? **number : count_ - 1 - **number};
		auto page = TRY(pages_.pin(record.index));
		record.cpu = pages_.entry(record.index);
		TRY(record.keep(Slot{number.take(), std::move(page),
				     Contents{static_cast<DoorbellRecord *>(record.cpu)}}));
		return record;
	}

private:
	// A free record is zeroes, which the card takes for no record.
	static void erase(DoorbellRecord *record) { *record = {}; }
	using Contents = Handle<DoorbellRecord, erase>;

	struct Slot {
		NumberPool::Number number;
		IcmTable::Pin page;
		Contents contents;
	};

	device *log_ = nullptr;
	u32 count_ = 0;
	NumberPool from_bottom_;
	NumberPool from_top_;
	IcmTable pages_;
};

// A provider never frees a record page, so each stays mapped until the process closes the device.
class MappedRecords final : public UserRecords {
public:
	MappedRecords(const UarContext &context, ib_device &device) : context_(context), device_(device) {}

	// The ABI has checked that the index is within the context, and that the page is aligned.
	Result<Record> adopt(RecordUse, const UserRecord &place) override
	{
		const u32 page_index = place.index / records_per_page;
		const auto held = lock_.hold();
		const Page *page = pages_.find(page_index);
		if (!page)
			page = TRY(map(page_index, place.address));
		TRY(require(page->address == place.address));
		return Record{.index = place.index};
	}

private:
	struct Page {
		UserAddress address;
		UserMemory memory;
		Undo mapped;
	};

	Result<Page *> map(u32 page_index, UserAddress address)
	{
		auto page = TRY(make<Page>());
		page->address = address;
		page->memory = TRY(UserMemory::pin(device_, address, record_page_size));
		const BusAddress bus = page->memory.pages().next() + raw(address) % page_size;
		page->mapped = TRY(map_icm_page(context_.firmware,
						context_.base + u64{page_index} * record_page_size, bus));
		return pages_.insert(page_index, std::move(page));
	}

	const UarContext context_;
	ib_device &device_;
	Mutex<"ridge.arbel.records"> lock_; // Guards pages_.
	OwningTable<Page> pages_;
};

} // namespace

Result<Box<KernelRecords>> make_kernel_records(const UarContext &context, Dma &dma)
{
	auto records = TRY(make<IndexedRecords>());
	TRY(records->start(context, dma));
	return records;
}

Result<Box<UserRecords>> make_user_records(const UarContext &context, ib_device &device)
{
	return TRY(make<MappedRecords>(context, device));
}

} // namespace ridge::chips::infinihost
