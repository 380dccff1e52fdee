// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX doorbell records, which contexts name by bus address.
#include "chips/connectx/facets.hpp"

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
		record.backing = TRY(keep(std::move(piece)));
		return record;
	}

private:
	DmaPool pool_;
};

} // namespace

Result<Box<KernelRecords>> RecordFacet::kernel_records(UarIndex)
{
	auto records = TRY(make<PooledRecords>());
	TRY(records->start(chip_.pci.dma()));
	return records;
}

std::optional<RecordPlace> RecordFacet::locate(RecordUse use, const UserRecord &record) const
{
	if (!has_record(use))
		return std::nullopt;
	const u64 page = raw(record.address) / page_size;
	return RecordPlace{.page_key = page,
			   .page = UserAddress{page * page_size},
			   .page_size = page_size,
			   .offset = static_cast<u32>(raw(record.address) % page_size)};
}

} // namespace ridge::chips::connectx
