// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A PCI function as its host sees it: configuration space, BARs and resets.
#pragma once

#include "model/pci/bus_master.hpp"

namespace ridge::model::pci {

class Function {
public:
	// How long the function is off the bus after a software reset.
	static constexpr Duration reset_time = 100ms;

	Function(Monitor &monitor, Bus &bus, const Identity &identity);
	virtual ~Function() = default;

	const ConfigSpace &config() const { return config_; }

	// Each is false, and does nothing, if the access leaves its region.
	bool read_config(u64 offset, std::span<u8> into);
	bool write_config(u64 offset, std::span<const u8> from);
	bool read_bar(unsigned bar, u64 offset, std::span<u8> into);
	bool write_bar(unsigned bar, u64 offset, std::span<const u8> from);

	// Power-on, or a bus reset.
	void hard_reset();

	Ailments &ailments() { return ailments_; }
	// Loses power, and is gone until its ailments say otherwise.
	void vanish();

protected:
	enum class Reset { hard, software };

	void software_reset();

	virtual void reset_chip(Reset kind) = 0;
	// `into` starts as zeroes.
	virtual void read_memory(unsigned bar, u32 offset, std::span<u8> into) = 0;
	virtual void write_memory(unsigned bar, u32 offset, std::span<const u8> from) = 0;

	Monitor &monitor() const { return monitor_; }
	BusMaster &master() { return master_; }

private:
	void function_reset();
	void reset_but_for_bars();
	void finish_requested_reset();
	void change_config(u32 offset, std::span<const u8> from);
	void reset(Reset kind);
	bool answers(unsigned bar, u64 offset);

	Monitor &monitor_;
	Ailments ailments_;
	ConfigSpace config_;
	BusMaster master_;
	Timer resetting_;
	u64 &mmio_reads_ = monitor_.counter("mmio_reads");
	u64 &mmio_writes_ = monitor_.counter("mmio_writes");
	u64 &stale_dma_ = monitor_.counter("stale_dma");
};

} // namespace ridge::model::pci
