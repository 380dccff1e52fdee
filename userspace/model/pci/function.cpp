// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/pci/function.hpp"

#include <linux/pci_regs.h>
#include <utility>

#include "ridge/hw/registers.hpp"

namespace ridge::model::pci {

namespace {

constexpr u8 no_answer = 0xff;

bool within(u64 region_size, u64 offset, u64 size)
{
	return size > 0 && offset < region_size && size <= region_size - offset;
}

} // namespace

Function::Function(Monitor &monitor, Bus &bus, const Identity &identity)
	: monitor_(monitor), config_(identity), master_(monitor, bus, config_, ailments_),
	  resetting_(monitor.scheduler(), [] {})
{
}

bool Function::read_config(u64 offset, std::span<u8> into)
{
	if (!within(config_.size(), offset, into.size()))
		return false;

	if (resetting_.running() || ailments_.gone)
		std::fill(into.begin(), into.end(), no_answer);
	else
		config_.read(offset, into);
	return true;
}

bool Function::write_config(u64 offset, std::span<const u8> from)
{
	if (!within(config_.size(), offset, from.size()))
		return false;

	monitor_.trace("config_write").number("offset", offset).bytes("data", from);
	if (ailments_.gone)
		return true;
	if (resetting_.running())
		monitor_.broken(Rule::quiet_reset, "configuration write at %#llx during reset", offset);
	else if (hw::is_config_gateway(offset) || hw::is_config_gateway(offset + from.size() - 1))
		monitor_.broken(Rule::quiet_reset, "write to the configuration gateway at %#llx", offset);
	else if (config_.starts_function_reset(offset, from))
		function_reset();
	else
		change_config(offset, from);
	master_.update_pin();
	return true;
}

void Function::change_config(u32 offset, std::span<const u8> from)
{
	const bool was_master = config_.bus_master_enabled();
	config_.write(offset, from);
	if (ailments_.left_running && config_.bus_master_enabled() && !was_master) {
		++stale_dma_;
		monitor_.log("bus mastering is on, and the card still has a crashed kernel's addresses");
	}
}

bool Function::answers(unsigned bar, u64 offset)
{
	if (ailments_.gone)
		return false;
	if (config_.decodes(bar))
		return true;
	monitor_.broken(Rule::quiet_reset, "access to BAR %u at %#llx %s", bar, offset,
			resetting_.running() ? "during reset" : "before configuration space is restored");
	return false;
}

bool Function::read_bar(unsigned bar, u64 offset, std::span<u8> into)
{
	if (!within(config_.bar_size(bar), offset, into.size()))
		return false;

	++mmio_reads_;
	const bool answered = answers(bar, offset) && !ailments_.unreadable;
	std::fill(into.begin(), into.end(), answered ? 0 : no_answer);
	if (answered)
		read_memory(bar, offset, into);
	return true;
}

bool Function::write_bar(unsigned bar, u64 offset, std::span<const u8> from)
{
	if (!within(config_.bar_size(bar), offset, from.size()))
		return false;

	++mmio_writes_;
	monitor_.trace("mmio_write").number("bar", bar).number("offset", offset).bytes("data", from);
	// No driver can keep a process from ringing its doorbells while the card is reset under it.
	// Nor can a card that may not do DMA fetch what a doorbell announces.
	const bool is_fenced = bar == hw::uar_bar && !config_.bus_master_enabled();
	if (is_fenced || (bar != hw::register_bar && !config_.decodes(bar)))
		++monitor_.counter("lost_doorbells");
	else if (answers(bar, offset))
		write_memory(bar, offset, from);
	return true;
}

void Function::hard_reset()
{
	reset(Reset::hard);
	resetting_.stop();
}

void Function::vanish()
{
	ailments_.gone = true;
	reset_but_for_bars();
	monitor_.excuse_breaches(true);
}

void Function::function_reset()
{
	reset_but_for_bars();
	finish_requested_reset();
}

// QEMU keeps its own copy of the BARs, so the guest sees no need to write them again.
void Function::reset_but_for_bars()
{
	std::array<u8, PCI_STD_NUM_BARS * sizeof(u32)> bars;
	config_.read(PCI_BASE_ADDRESS_0, bars);
	hard_reset();
	config_.write(PCI_BASE_ADDRESS_0, bars);
}

void Function::software_reset()
{
	reset(Reset::software);
	resetting_.start(reset_time);
	finish_requested_reset();
}

void Function::finish_requested_reset()
{
	ailments_.left_running = false;
	if (std::exchange(ailments_.fails_reset, false))
		vanish();
}

void Function::reset(Reset kind)
{
	config_.reset();
	reset_chip(kind);
	master_.set_pin(false);
	ailments_.unreadable = false;
	monitor_.excuse_breaches(ailments_.gone);
}

} // namespace ridge::model::pci
