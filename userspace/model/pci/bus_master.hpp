// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What a card starts by itself: DMA and interrupts, as far as its configuration space allows them.
#pragma once

#include "model/core/monitor.hpp"
#include "model/pci/ailments.hpp"
#include "model/pci/bus.hpp"
#include "model/pci/config_space.hpp"

namespace ridge::model::pci {

class BusMaster {
public:
	BusMaster(Monitor &monitor, Bus &bus, ConfigSpace &config, const Ailments &ailments);

	// An access to unmapped memory breaks `rule`. With bus mastering off it only fails.
	bool read(BusAddress address, std::span<u8> into, Rule rule);
	bool write(BusAddress address, std::span<const u8> from, Rule rule);
	// For the model's own checks: a failure is not reported.
	bool peek(BusAddress address, std::span<u8> into);

	// DMA to the addresses of the card's DDR BAR never leaves the card.
	void set_local_memory(std::span<u8> memory) { local_memory_ = memory; }

	bool msix_enabled() const { return config_.msix_enabled(); }
	void send_msix(u32 vector);
	void set_pin(bool asserted);
	// Called when the configuration may have masked or unmasked the pin.
	void update_pin();

private:
	u8 *find_local(BusAddress address, u64 size) const;
	bool report_fault(Rule rule, const char *direction, BusAddress address, u64 size);

	Monitor &monitor_;
	Bus &bus_;
	ConfigSpace &config_;
	const Ailments &ailments_;
	std::span<u8> local_memory_;
	bool pin_ = false;
	u64 &msix_interrupts_ = monitor_.counter("msix_interrupts");
	u64 &intx_interrupts_ = monitor_.counter("intx_interrupts");
	u64 &dma_faults_ = monitor_.counter("dma_faults");
};

} // namespace ridge::model::pci
