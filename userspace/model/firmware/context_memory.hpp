// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Where a card keeps its tables: host pages on a mem-free card, its own DDR on Tavor.
#pragma once

#include <map>
#include <span>

#include "ridge/hw/types.hpp"

namespace ridge::model {

class ContextMemory {
public:
	// Marks memory that the card relies on, for as long as it lives.
	class Pin {
	public:
		// Refuses the command if part of the span is missing.
		Pin(ContextMemory &memory, const char *what, IcmAddress address, u64 size);
		Pin(const Pin &) = delete;
		Pin &operator=(const Pin &) = delete;
		~Pin();

	private:
		ContextMemory &memory_;
		u64 first_page_;
		u64 end_page_;
	};

	virtual ~ContextMemory() = default;

	// Whether a table may be placed here, and whether there is memory behind the addresses now.
	virtual bool has_room(IcmAddress address, u64 size) const = 0;
	virtual bool backs(IcmAddress address, u64 size) const = 0;
	// How many of the host's pages the card holds.
	virtual u64 lent_pages() const { return 0; }
	// Those among them that the firmware has demanded for itself.
	virtual u64 firmware_pages() const { return 0; }

	virtual bool read(IcmAddress address, std::span<u8> into) = 0;
	virtual bool write(IcmAddress address, std::span<const u8> from) = 0;

protected:
	bool is_pinned(IcmAddress address, u64 size) const;

private:
	std::map<u64, u32> pins_; // by page
};

} // namespace ridge::model
