// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX doorbell records, which contexts name by bus address.
#include "chips/connectx/connectx.hpp"
#include "chips/record_pages.hpp"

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

class PinnedRecords final : public UserRecords {
public:
	explicit PinnedRecords(ib_device &device) : pages_(device, page_size) {}

	Result<Record> adopt(RecordUse use, const UserRecord &place) override
	{
		if (!has_record(use))
			return Record{};
		const u64 number = raw(place.address) / page_size;
		const auto tell_nobody = [](BusAddress) { return Result<Undo>{Undo{}}; };
		auto page = TRY(pages_.share(number, UserAddress{number * page_size}, tell_nobody));
		Record record{.bus = (*page)->bus + raw(place.address) % page_size};
		TRY(record.keep(std::move(page)));
		return record;
	}

private:
	RecordPages pages_;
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
