// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The host memory that a driver lends to a mem-free card: the firmware's own area, the virtual space that
// holds the tables (ICM), and the auxiliary area that holds that space's page tables.
#pragma once

#include "model/core/range_map.hpp"
#include "model/firmware/command_table.hpp"
#include "model/firmware/context_memory.hpp"
#include "ridge/hw/firmware.hpp"

namespace ridge::model {

class Icm : public ContextMemory {
public:
	struct Traits {
		u32 firmware_pages;
		u64 max_size;
		bool expects_zeroes;
	};

	// Adds the commands from MAP_FA to UNMAP_FA.
	Icm(Monitor &monitor, pci::BusMaster &master, CommandTable &commands, Traits traits);

	void reset();
	// Linux maps a process's doorbell page again, over itself, whenever the page comes back into use.
	void allow_remapping(IcmAddress start, u64 size);

	bool has_room(IcmAddress address, u64 size) const override;
	bool backs(IcmAddress address, u64 size) const override;
	u64 lent_pages() const override { return firmware_pages() + pages_.total_size() / hw::icm_page_size; }
	u64 firmware_pages() const override { return firmware_pages_ + auxiliary_pages_; }
	bool read(IcmAddress address, std::span<u8> into) override;
	bool write(IcmAddress address, std::span<const u8> from) override;

private:
	std::vector<hw::PageChunk> read_chunks(Command &command);
	void map_area(Command &command, u64 &pages, u64 wanted);
	void run_firmware();
	void unmap_firmware();
	void set_size(Command &command);
	void unmap_auxiliary();
	void map(Command &command);
	void unmap(const Command &command);
	void count_dirty_pages(const hw::PageChunk &chunk);
	u64 auxiliary_pages_wanted() const;

	Monitor &monitor_;
	pci::BusMaster &master_;
	CommandTable &commands_;
	Traits traits_;

	u64 firmware_pages_ = 0;
	u64 auxiliary_pages_ = 0;
	u64 size_ = 0;
	RangeMap<BusAddress> pages_;
	IcmAddress remappable_start_{};
	u64 remappable_size_ = 0;
	u64 &leaked_icm_pages_ = monitor_.counter("leaked_icm_pages");
	u64 &leaked_firmware_pages_ = monitor_.counter("leaked_firmware_pages");
};

} // namespace ridge::model
