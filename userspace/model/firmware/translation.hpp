// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The memory translation table (MTT), and the buffers that runs of its entries describe.
#pragma once

#include <memory>

#include "model/firmware/buffer.hpp"
#include "model/firmware/hca_layout.hpp"
#include "ridge/hw/memory.hpp"

namespace ridge::model {

struct PageRun {
	u64 mtt_address; // in the chip's form
	u32 log_page_size;
	u64 first_byte; // within the first page
	u64 length;
	bool is_fast_registration = false; // Its consumer may unmap the pages before it invalidates the key.
};

class TranslationTable {
public:
	struct Format {
		bool relative_addresses; // offsets from the table's base, and not addresses in context memory
		u32 log_min_page_size;
		u32 run_alignment = sizeof(hw::Mtt);
	};

	TranslationTable(const Platform &platform, const HcaLayout &layout, Format format);

	// Refuses the command unless the entries are the driver's, mapped and present.
	std::unique_ptr<Buffer> open(const PageRun &run) const;

	void write_entries(Command &command) const;
	// For fast registration: keeps entries mapped, and later fills them.
	std::unique_ptr<ContextMemory::Pin> reserve(u64 mtt_address, u64 entries) const;
	void store(u64 mtt_address, std::span<const u8> entries) const;
	// Refuses the command if the pages have a size that the card lacks, or are too many.
	u64 pages_in(const PageRun &run) const;
	// Reports it if the driver has written to the firmware's entries.
	void verify_reserved() const;

private:
	IcmAddress locate(u64 mtt_address, u64 entries) const;
	std::vector<u8> canary() const;

	Platform platform_;
	Table reserved_;
	u64 room_;
	Format format_;
	ContextMemory::Pin pin_;
};

} // namespace ridge::model
