// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/pci/bus_master.hpp"

#include <algorithm>

#include "ridge/hw/infinihost/registers.hpp"

namespace ridge::model::pci {

BusMaster::BusMaster(Monitor &monitor, Bus &bus, ConfigSpace &config, const Ailments &ailments)
	: monitor_(monitor), bus_(bus), config_(config), ailments_(ailments)
{
}

u8 *BusMaster::find_local(BusAddress address, u64 size) const
{
	if (local_memory_.empty())
		return nullptr;
	const u64 offset = address - config_.bar_address(hw::infinihost::ddr_bar);
	const bool inside = offset < local_memory_.size() && size <= local_memory_.size() - offset;
	return inside ? &local_memory_[offset] : nullptr;
}

bool BusMaster::peek(BusAddress address, std::span<u8> into)
{
	if (const u8 *local = find_local(address, into.size())) {
		std::copy_n(local, into.size(), into.begin());
		return true;
	}
	return config_.bus_master_enabled() && bus_.read(address, into);
}

bool BusMaster::read(BusAddress address, std::span<u8> into, Rule rule)
{
	return peek(address, into) || report_fault(rule, "read", address, into.size());
}

bool BusMaster::write(BusAddress address, std::span<const u8> from, Rule rule)
{
	if (u8 *local = find_local(address, from.size())) {
		std::copy(from.begin(), from.end(), local);
		return true;
	}
	return (config_.bus_master_enabled() && bus_.write(address, from)) ||
	       report_fault(rule, "write", address, from.size());
}

bool BusMaster::report_fault(Rule rule, const char *direction, BusAddress address, u64 size)
{
	if (config_.bus_master_enabled()) {
		++dma_faults_;
		monitor_.broken(rule, "DMA %s of %llu bytes at %#llx, which is not mapped for the card",
				direction, size, raw(address));
	}
	return false;
}

void BusMaster::send_msix(u32 vector)
{
	if (!msix_enabled() || !config_.bus_master_enabled() || vector >= config_.identity().msix_vectors)
		return;
	++msix_interrupts_;
	if (!ailments_.loses_msix)
		bus_.send_msix(vector);
}

void BusMaster::set_pin(bool asserted)
{
	if (asserted && !pin_)
		++intx_interrupts_;
	pin_ = asserted;
	update_pin();
}

void BusMaster::update_pin()
{
	config_.set_interrupt_status(pin_);
	bus_.set_intx(pin_ && !config_.intx_disabled() && !msix_enabled() && !ailments_.loses_intx);
}

} // namespace ridge::model::pci
