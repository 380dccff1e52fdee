// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Arbel's doorbell records.
#include "chips/infinihost/arbel_facets.hpp"
#include "ridge/hw/infinihost/doorbell.hpp"

namespace ridge::chips::infinihost::arbel {
namespace {

using hw::infinihost::DoorbellRecord;
using hw::infinihost::record_page_size;

constexpr u32 records_per_page = record_page_size / sizeof(DoorbellRecord);

// CQ-arm and send records grow from the bottom of the context, and the others from its top (rule 38).
class IndexedRecords final : public KernelRecords {
public:
	Status start(Firmware &firmware, Dma &dma, IcmAddress base, u32 size)
	{
		log_ = dma.owner();
		count_ = size / sizeof(DoorbellRecord);
		from_bottom_.start(0, count_ / 2);
		from_top_.start(0, count_ / 2);
		return pages_.start(firmware, dma, {sizeof(DoorbellRecord), count_, 0, base},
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
		record.backing = TRY(keep(Slot{number.take(), std::move(page),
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

} // namespace

Result<Box<KernelRecords>> Records::kernel_records(UarIndex uar)
{
	auto records = TRY(make<IndexedRecords>());
	TRY(records->start(chip_.firmware, chip_.pci.dma(), context_of(uar),
			   chip_.capabilities.uar.context_size));
	return records;
}

// The ABI has checked that the index is within the context, and that the page is aligned.
std::optional<RecordPlace> Records::locate(RecordUse, const UserRecord &record) const
{
	return RecordPlace{.page_key = record.index / records_per_page,
			   .page = record.address,
			   .page_size = record_page_size,
			   .index = record.index};
}

Result<Undo> Records::announce(UarIndex uar, u64 page_key, BusAddress page)
{
	return map_icm_page(chip_.firmware, context_of(uar) + page_key * record_page_size, page);
}

IcmAddress Records::context_of(UarIndex uar) const
{
	return chip_.tables.uar_context.base + u64{raw(uar)} * chip_.capabilities.uar.context_size;
}

} // namespace ridge::chips::infinihost::arbel
