// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "chips/infinihost/arbel_records.hpp"

#include "chips/record_pages.hpp"
#include "firmware/object_table.hpp"
#include "ridge/hw/infinihost/doorbell.hpp"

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
			return shortage_.explain(log_, "doorbell record", number.error());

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
	Shortage shortage_;
	IcmTable pages_;
};

class MappedRecords final : public UserRecords {
public:
	MappedRecords(const UarContext &context, ib_device &device)
		: context_(context), pages_(device, record_page_size)
	{
	}

	// The ABI has checked that the index is within the context, and that the page is aligned.
	Result<Record> adopt(RecordUse, const UserRecord &place) override
	{
		const u64 page_index = place.index / records_per_page;
		const auto map = [&](BusAddress page) {
			return map_icm_page(context_.firmware, context_.base + page_index * record_page_size,
					    page);
		};
		auto page = TRY(pages_.share(page_index, place.address, map));
		Record record{.index = place.index};
		TRY(record.keep(std::move(page)));
		return record;
	}

private:
	const UarContext context_;
	RecordPages pages_;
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
