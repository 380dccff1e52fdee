// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "firmware/regions.hpp"

#include "ridge/hw/wqe.hpp"

namespace ridge {
namespace {

using hw::Mpt;
using hw::Mtt;

Mpt describe(const RegionSpec &spec)
{
	return Mpt{}
		.set(Mpt::status, hw::MptStatus::software)
		.set(Mpt::memory_io, true)
		.set(Mpt::is_region, true)
		.set(Mpt::local_read, true)
		.set(Mpt::local_write, spec.access & IB_ACCESS_LOCAL_WRITE)
		.set(Mpt::remote_read, spec.access & IB_ACCESS_REMOTE_READ)
		.set(Mpt::remote_write, spec.access & IB_ACCESS_REMOTE_WRITE)
		.set(Mpt::atomic, spec.access & IB_ACCESS_REMOTE_ATOMIC)
		.set(Mpt::pd, spec.pd)
		.set(Mpt::start, spec.start)
		.set(Mpt::length, spec.length);
}

} // namespace

Status Regions::start(const Supply &mpts, const Supply &mtts)
{
	mpts_.start(log_, "memory region", mpts);
	log_mpts_ = log2_up(mpts.end);

	// The firmware writes its own MTT entries, so ours must not share a cache line with them (rule 12).
	const u32 per_cache_line = divide_up<u32>(dma_get_cache_alignment(), sizeof(Mtt));
	const u32 first = round_up(mtts.first, per_cache_line);
	mtt_backing_ = mtts.tables[0];
	return segments_.start(divide_up(first, mtts_per_segment), mtts.end / mtts_per_segment);
}

Result<Translation> Regions::translate(PageWalk &&pages)
{
	const std::size_t count = pages.count();
	auto segments = segments_.take(divide_up(count, mtts_per_segment));
	if (!segments)
		return explain_shortage(log_, "memory translation", segments.error());

	Translation translation;
	translation.segments = segments.take();
	const u32 first = translation.segments->first * mtts_per_segment;
	translation.address = format_.mtt_address(first);
	if (mtt_backing_)
		translation.backing = TRY(mtt_backing_->pin(first, count));

	const auto entries = TRY(Array<Mtt>::create(min(count, RegionFormat::max_mtts_per_write)));
	for (std::size_t done = 0; done < count; done += entries.size()) {
		const auto batch = entries.first(min(count - done, entries.size()));
		for (Mtt &entry : batch)
			entry = Mtt{}.set(Mtt::address, pages.next()).set(Mtt::present, true);
		TRY(format_.write_mtts(first + done, batch));
		cond_resched();
	}
	return translation;
}

Result<Region> Regions::create(const RegionSpec &spec, const Translation *translation)
{
	Region region;
	region.index = TRY(mpts_.take());
	const MptIndex index = *region.index;
	const auto keys = next_keys(index);
	region.key = keys.in_use;

	Mpt entry = describe(spec)
			    .set(Mpt::key, keys.in_entry)
			    .set(Mpt::physical, translation == nullptr)
			    .set(Mpt::mtt_address, translation ? translation->address : 0);
	format_.complete_mpt(entry);
	region.live = TRY(firmware_.hand_over(command::Sw2HwMpt{index}, entry,
					      command::Hw2SwMpt{index, hw::no_output_mailbox}));
	return region;
}

// The tag makes a stale key miss the index's next region.
RegionFormat::Keys Regions::next_keys(MptIndex index)
{
	for (;;) {
		const u32 tag = __atomic_fetch_add(&next_tag_, 1, __ATOMIC_RELAXED);
		const auto keys = format_.keys_for(tag << log_mpts_ | raw(index));
		if (keys.in_use != hw::end_of_list_key)
			return keys;
	}
}

} // namespace ridge
