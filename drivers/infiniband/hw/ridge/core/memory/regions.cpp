// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/memory/regions.hpp"

#include "ridge/hw/wqe.hpp"
#include "runtime/barrier.hpp"

namespace ridge::inline core {
namespace {

using hw::Mpt;
using hw::Mtt;

command::Hw2SwMpt withdrawal_of(const Region &region)
{
	return {*region.index, hw::no_output_mailbox};
}

hw::MptStatus first_status(MptKind kind)
{
	if (kind == MptKind::region)
		return hw::MptStatus::software;
	return kind == MptKind::type_1_window ? hw::MptStatus::valid : hw::MptStatus::free;
}

// The entries for a buffer's pages, in order.
class MttSource {
public:
	MttSource(PageWalk &pages, u32 log_page_size) : pages_(pages), page_size_(1ULL << log_page_size) {}

	Status fill(std::span<Mtt> entries)
	{
		while (!entries.empty()) {
			if (run_.count == 0)
				run_ = TRY(pages_.next());
			const std::size_t count = min(run_.count, entries.size());
			u64 word = raw(run_.first) | Mtt::present.mask;
			for (Mtt &entry : entries.first(count))
				entry = std::bit_cast<Mtt>(Be64{std::exchange(word, word + page_size_)});
			run_ = {run_.first + count * page_size_, run_.count - count};
			entries = entries.subspan(count);
		}
		return {};
	}

private:
	PageWalk &pages_;
	const u64 page_size_;
	PageRun run_{};
};

} // namespace

Status Regions::start(const Supply &mpts, const Supply &mtts)
{
	mpts_.start(log_, "memory region", mpts);
	mpt_backing_ = mpts.tables[0];
	log_mpts_ = log2_up(mpts.end);

	// The firmware writes its own MTT entries, so ours must not share a cache line with them (rule 12).
	const u32 per_cache_line = divide_up<u32>(dma_get_cache_alignment(), sizeof(Mtt));
	const u32 first = round_up(mtts.first, per_cache_line);
	mtt_backing_ = mtts.tables[0];
	return segments_.start(divide_up(first, mtts_per_segment), mtts.end / mtts_per_segment);
}

Result<Translation> Regions::reserve(std::size_t count)
{
	auto segments = segments_.take(divide_up(count, mtts_per_segment));
	if (!segments)
		return shortage_.explain(log_, "memory translation", segments.error());

	Translation translation;
	translation.count = static_cast<u32>(count);
	translation.segments = segments.take();
	const u32 first = translation.segments->first * mtts_per_segment;
	translation.address = format_.mtt_address(first);
	if (mtt_backing_)
		translation.backing = TRY(mtt_backing_->pin(first, count));
	return translation;
}

Result<Translation> Regions::translate(PageWalk &&pages, u32 log_page_size)
{
	const std::size_t count = pages.count();
	Translation translation = TRY(reserve(count));
	translation.log_page_size = log_page_size;
	const u32 first = translation.segments->first * mtts_per_segment;

	// Context memory is filled in place. A card with memory of its own is sent a buffer at a time.
	Array<Mtt> buffer;
	if (!mtt_backing_)
		buffer = TRY(Array<Mtt>::create(min(count, RegionFormat::max_mtts_per_write)));
	MttSource source{pages, log_page_size};
	for (std::size_t done = 0; done < count;) {
		const auto room =
			mtt_backing_ ? mtt_backing_->entries_from<Mtt>(first + done) : std::span{buffer};
		const auto batch = room.first(min(count - done, room.size()));
		TRY(source.fill(batch));
		if (!mtt_backing_)
			TRY(format_.write_mtts(first + done, batch));
		done += batch.size();
		cond_resched();
	}
	return translation;
}

Result<Region> Regions::create(const MptSpec &spec)
{
	Region region;
	region.index = TRY(mpts_.take());
	const auto keys = next_keys(*region.index);
	region.key = keys.in_use;

	Mpt entry = Mpt{}.set(Mpt::key, keys.in_entry);
	describe(spec, entry);
	region.live =
		TRY(firmware_.hand_over(command::Sw2HwMpt{*region.index}, entry, withdrawal_of(region)));
	return region;
}

Status Regions::withdraw(Region &region)
{
	if (!region.live)
		return {};
	const auto withdrawn = firmware_.execute(*region.live);
	TRY(require(withdrawn.error().number != ETOOMANYREFS, EBUSY, "windows are bound to the region"));
	if (!withdrawn)
		firmware_.fence({"teardown refused", hw::name_of(region.live->opcode)});
	region.live.forget();
	return {};
}

// The entry is edited where the firmware left it. The card may read it at any time, so it becomes valid last.
Status Regions::reinstate(Region &region, const MptSpec &spec)
{
	Mpt &stored = *static_cast<Mpt *>(mpt_backing_->entry(raw(*region.index)));
	Mpt entry = stored;
	describe(spec, entry);
	stored = entry;
	barrier::store_then_store();
	stored.set(Mpt::status, hw::MptStatus::valid);

	Undo live = firmware_.on_release(withdrawal_of(region));
	TRY(firmware_.run(command::SyncTpt{}));
	region.live = std::move(live);
	return {};
}

void Regions::describe(const MptSpec &spec, Mpt &entry) const
{
	const RegionSpec &region = spec.region;
	const bool is_plain = spec.kind == MptKind::region;
	const bool is_region = is_plain || spec.kind == MptKind::fast;
	entry.set(Mpt::status, first_status(spec.kind))
		.set(Mpt::memory_io, is_region)
		.set(Mpt::is_region, is_region)
		.set(Mpt::physical, is_plain && !spec.translation)
		.set(Mpt::local_read, is_plain)
		.set(Mpt::local_write, (region.access & access::local_write) != 0)
		.set(Mpt::remote_read, (region.access & access::remote_read) != 0)
		.set(Mpt::remote_write, (region.access & access::remote_write) != 0)
		.set(Mpt::atomic, (region.access & access::remote_atomic) != 0)
		.set(Mpt::pd, region.pd)
		.set(Mpt::start, region.start)
		.set(Mpt::length, region.length)
		.set(Mpt::mtt_address, spec.translation ? spec.translation->address : 0);
	format_.complete_mpt(spec, entry);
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

} // namespace ridge::inline core
