// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Context memory (ICM): host pages that the card addresses through a virtual space of its own.
#pragma once

#include "core/command/commands.hpp"

namespace ridge::inline core {

// Host memory that is on loan to the firmware for as long as this lives.
class LentMemory {
public:
	// The firmware's own working memory.
	static Result<LentMemory> firmware_area(Firmware &firmware, Dma &dma, u64 icm_pages);
	// Declares the size of the ICM space, and supplies the memory that the firmware needs to manage it.
	static Result<LentMemory> auxiliary_area(Firmware &firmware, Dma &dma, u64 icm_size);
	static Result<LentMemory> context_memory(Firmware &firmware, Dma &dma, IcmAddress address, u64 size,
						 Payer payer);

	// The bytes from `offset` on that are contiguous for the CPU.
	std::span<std::byte> contiguous_from(u64 offset) const;

private:
	template <class Map>
	static Result<LentMemory> lend(Firmware &firmware, Dma &dma, u64 size,
				       std::optional<IcmAddress> address, const Request &unmap,
				       Payer payer = Payer::host);

	BlockList memory_;
	Undo mapped_;
};

// Maps one ICM page that somebody else owns.
Result<Undo> map_icm_page(Firmware &firmware, IcmAddress address, BusAddress page);

struct TablePlan {
	u64 entry_size = 0;
	u64 count = 0;
	u64 reserved = 0; // The first entries, which are always mapped.
	IcmAddress base{};

	u64 bytes() const { return entry_size * count; }
	u32 log_count() const { return log2_up(count); }
};

// Gives each table a base that is aligned to its size (rule 9), and returns the bytes that they all take.
// A table takes at least `least_size`.
u64 pack_tables(std::span<TablePlan *> tables, IcmAddress start, u64 least_size);

// A table in ICM. Only the chunks that hold an entry in use have memory behind them.
class IcmTable : Pinned {
public:
	static constexpr u64 usual_chunk_size = BlockList::largest_block;
	// For a table of which most hosts use little. It still holds hundreds of entries.
	static constexpr u64 small_chunk_size = usual_chunk_size / 4;

	struct Chunks {
		u32 first;
		u32 end;
	};
	using Pin = Lease<IcmTable, Chunks>;

	Status start(Firmware &firmware, Dma &dma, const TablePlan &plan, u64 chunk_size = usual_chunk_size);

	Result<Pin> pin(u64 first_entry, u64 count = 1);
	// For the Pin of one entry, which has been forgotten.
	void unpin(u64 entry) { take_back(chunks_of(entry, 1)); }

	// The entries must be pinned.
	void *entry(u64 index) const { return contiguous_from(index * plan_.entry_size).data(); }
	// Those from `index` on that lie side by side for the CPU. There is at least one.
	template <class Entry> std::span<Entry> entries_from(u64 index) const
	{
		const auto bytes = contiguous_from(index * sizeof(Entry));
		return {reinterpret_cast<Entry *>(bytes.data()), bytes.size() / sizeof(Entry)};
	}

private:
	struct Chunk {
		LentMemory memory;
		u32 pins = 0;
	};

	friend Pin;
	void take_back(Chunks chunks);
	Chunks chunks_of(u64 first_entry, u64 count) const;
	Status pin_chunk(u32 index);
	std::span<std::byte> contiguous_from(u64 offset) const;

	Firmware *firmware_ = nullptr;
	Dma *dma_ = nullptr;
	TablePlan plan_;
	u64 chunk_size_ = 0;

	Mutex<"ridge.icm"> lock_; // Guards chunks_. A pinned chunk does not change.
	Array<Box<Chunk>> chunks_;
	Pin reserved_;
};

// All of a chip's tables, unmapped in the opposite order to their creation.
class ContextMemory : Pinned {
public:
	ContextMemory(Firmware &firmware, Dma &dma) : firmware_(firmware), dma_(dma) {}

	Status start(u64 icm_size);
	Result<IcmTable *> add(const TablePlan &plan, u64 chunk_size = IcmTable::usual_chunk_size);

private:
	static constexpr std::size_t max_tables = 16;

	Firmware &firmware_;
	Dma &dma_;
	LentMemory auxiliary_;
	std::array<IcmTable, max_tables> tables_;
	std::size_t table_count_ = 0;
};

} // namespace ridge::inline core
