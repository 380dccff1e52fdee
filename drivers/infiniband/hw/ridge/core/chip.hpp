// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What each kind of chip implements. Everything else in the module is written once, against these facets.
// Each facet is declared beside the code that uses it.
#pragma once

#include "core/cq.hpp"
#include "core/events/interrupts.hpp"
#include "core/port.hpp"
#include "core/qp_context.hpp"
#include "core/srq.hpp"

namespace ridge::inline core {

// Of transport errors, for a port or for the whole card. These defaults suit a chip that has none.
class Counters {
public:
	static constexpr PortNumber whole_card = 0;

	virtual std::span<const char *const> names(PortNumber) const { return {}; }
	// A value for each name.
	virtual Status read(PortNumber, u64 * /* values */) { return {}; }
};

struct Facets {
	RegionFormat &regions;
	RecordFormat &records;
	EventHardware &events;
	CqHardware &cqs;
	SrqHardware &srqs;
	QpFormat &qps;
	PathFormat &paths;
	PortHardware &ports;
	Counters &counters;
	EthernetHardware *ethernet = nullptr;
};

// A chip whose firmware is running. Destroying it stops the firmware.
class Chip : Pinned {
public:
	virtual ~Chip() = default;

	virtual const Capabilities &capabilities() const = 0;
	virtual Facets facets() = 0;
};

struct ResetRules {
	// The registers of the chip's two semaphores, or 0.
	u32 ownership_register = 0;
	u32 reset_semaphore = 0;
	// The ID of a bridge that sits on the card and is reset with it, or 0.
	u16 bridge_id = 0;
};

// All that is known of a kind of chip before its firmware runs.
struct ChipModel {
	CommandRules commands;
	ResetRules reset;
	// Starts the firmware of a chip that has just been reset. Explains an ENODEV in the log.
	Result<Box<Chip>> (*start)(PciFunction &pci, Firmware &firmware, const ridge_parameters &parameters);
};

} // namespace ridge::inline core
