// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/memory/icm.hpp"

namespace ridge::inline core {
namespace {

using hw::PageChunk;

PageChunk describe_chunk(IcmAddress address, BusAddress bus, u64 size)
{
	return PageChunk{}
		.set(PageChunk::icm_address, address)
		.set(PageChunk::bus_address, bus)
		.set(PageChunk::log_pages, log2_up(size) - hw::log_icm_page_size);
}

Request unmap_request(IcmAddress address, u64 size)
{
	return command::UnmapIcm{static_cast<u32>(size / hw::icm_page_size)}.request(raw(address));
}

} // namespace

// Each block is aligned to its size, on the bus and in ICM (rule 8).
template <class Map>
Result<LentMemory> LentMemory::lend(Firmware &firmware, Dma &dma, u64 size, std::optional<IcmAddress> address,
				    const Request &unmap, Payer payer)
{
	LentMemory lent;
	lent.memory_ = TRY(BlockList::create(dma, size, payer));
	auto blocks = lent.memory_.blocks();
	const auto list = TRY(Array<PageChunk>::create(min(blocks.size(), hw::max_chunks_per_command)));

	for (u64 offset = 0; !blocks.empty();) {
		const auto batch = list.first(min(blocks.size(), list.size()));
		for (PageChunk &chunk : batch) {
			const DmaRegion &block = *blocks.front();
			chunk = describe_chunk(address ? *address + offset : IcmAddress{}, block.bus,
					       block.size);
			offset += block.size;
			blocks = blocks.subspan(1);
		}
		TRY(firmware.run(Map{static_cast<u32>(batch.size())}, std::as_bytes(batch)));
		if (!lent.mapped_)
			lent.mapped_ = Undo{firmware, unmap};
	}
	return lent;
}

Result<LentMemory> LentMemory::firmware_area(Firmware &firmware, Dma &dma, u64 icm_pages)
{
	const u64 size = round_up(icm_pages * hw::icm_page_size, page_size);
	return lend<command::MapFa>(firmware, dma, size, std::nullopt, command::UnmapFa{}.request({}));
}

Result<LentMemory> LentMemory::auxiliary_area(Firmware &firmware, Dma &dma, u64 icm_size)
{
	const u64 icm_pages = TRY(firmware.run(command::SetIcmSize{}, icm_size));
	const u64 size = round_up(icm_pages * hw::icm_page_size, page_size);
	return lend<command::MapIcmAux>(firmware, dma, size, std::nullopt,
					command::UnmapIcmAux{}.request({}));
}

Result<LentMemory> LentMemory::context_memory(Firmware &firmware, Dma &dma, IcmAddress address, u64 size,
					      Payer payer)
{
	return lend<command::MapIcm>(firmware, dma, size, address, unmap_request(address, size), payer);
}

std::span<std::byte> LentMemory::contiguous_from(u64 offset) const
{
	const Dma::Block *block = memory_.blocks().data();
	for (; offset >= (*block)->size; ++block)
		offset -= (*block)->size;
	return {static_cast<std::byte *>((*block)->cpu) + offset, (*block)->size - offset};
}

Result<Undo> map_icm_page(Firmware &firmware, IcmAddress address, BusAddress page)
{
	TRY(firmware.run(command::MapIcm{1}, bytes_of(describe_chunk(address, page, hw::icm_page_size))));
	return Undo{firmware, unmap_request(address, hw::icm_page_size)};
}

// Powers of two, laid out from the largest down, are all aligned and leave no gaps.
u64 pack_tables(std::span<TablePlan *> tables, IcmAddress start, u64 least_size)
{
	const auto footprint = [least_size](const TablePlan *table) {
		const u64 bytes = max(table->bytes(), least_size);
		return bytes == 0 ? 0 : std::bit_ceil(bytes);
	};

	u64 total = 0;
	for (u64 size = 1ULL << 63; size > 0; size /= 2) {
		for (TablePlan *table : tables) {
			if (footprint(table) == size) {
				table->base = start + total;
				total += size;
			}
		}
	}
	return total;
}

Status IcmTable::start(Firmware &firmware, Dma &dma, const TablePlan &plan, u64 chunk_size)
{
	firmware_ = &firmware;
	dma_ = &dma;
	plan_ = plan;
	chunk_size_ = chunk_size;
	chunks_ = TRY(Array<Box<Chunk>>::create(divide_up(plan.bytes(), chunk_size)));
	if (plan.reserved > 0)
		reserved_ = TRY(pin(0, plan.reserved));
	return {};
}

Result<IcmTable::Pin> IcmTable::pin(u64 first_entry, u64 count)
{
	TRY(require(count > 0 && count <= plan_.count && first_entry <= plan_.count - count));
	const auto [first, end] = chunks_of(first_entry, count);
	for (u32 index = first; index < end; ++index) {
		if (const Status pinned = pin_chunk(index); !pinned) {
			take_back({first, index});
			return pinned.error();
		}
	}
	return Pin{*this, {first, end}};
}

IcmTable::Chunks IcmTable::chunks_of(u64 first_entry, u64 count) const
{
	return {static_cast<u32>(first_entry * plan_.entry_size / chunk_size_),
		static_cast<u32>(divide_up((first_entry + count) * plan_.entry_size, chunk_size_))};
}

Status IcmTable::pin_chunk(u32 index)
{
	const auto held = lock_.hold();
	if (!chunks_[index]) {
		const u64 offset = index * chunk_size_;
		const u64 size = min(chunk_size_, round_up(plan_.bytes() - offset, hw::icm_page_size));
		// As with the page cache, the first to need a chunk pays for it.
		const Payer payer = offset < plan_.reserved * plan_.entry_size ? Payer::host : Payer::caller;
		auto chunk = TRY(make<Chunk>());
		chunk->memory =
			TRY(LentMemory::context_memory(*firmware_, *dma_, plan_.base + offset, size, payer));
		chunks_[index] = std::move(chunk);
	}
	++chunks_[index]->pins;
	return {};
}

void IcmTable::take_back(Chunks chunks)
{
	const auto held = lock_.hold();
	for (u32 index = chunks.first; index < chunks.end; ++index)
		if (--chunks_[index]->pins == 0)
			chunks_[index] = {};
}

std::span<std::byte> IcmTable::contiguous_from(u64 offset) const
{
	return chunks_[offset / chunk_size_]->memory.contiguous_from(offset % chunk_size_);
}

Status ContextMemory::start(u64 icm_size)
{
	auxiliary_ = TRY(LentMemory::auxiliary_area(firmware_, dma_, icm_size));
	return {};
}

Result<IcmTable *> ContextMemory::add(const TablePlan &plan, u64 chunk_size)
{
	TRY(require(table_count_ < max_tables, ENOSPC));
	IcmTable &table = tables_[table_count_++];
	TRY(table.start(firmware_, dma_, plan, chunk_size));
	return &table;
}

} // namespace ridge::inline core
