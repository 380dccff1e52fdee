// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "device/running_card.hpp"

namespace ridge {
namespace {

CommandRules rules_for(const ChipModel &model, const ridge_parameters &parameters)
{
	CommandRules rules = model.commands;
	rules.command_limit = Milliseconds{parameters.command_timeout_ms};
	rules.register_limit = min(rules.register_limit, rules.command_limit);
	return rules;
}

} // namespace

RunningCard::RunningCard(const Parts &parts)
	: parts_(parts), firmware_(parts.pci.dma(), *this, rules_for(parts.product.model, parts.parameters)),
	  watchdog_(firmware_, error_buffer_, Milliseconds{parts.parameters.health_poll_ms})
{
}

// Whatever ran the card before may have left it writing to memory, so DMA is allowed only after the reset.
Status RunningCard::start()
{
	PciFunction &pci = parts_.pci;
	ownership_ = TRY(parts_.resetter.claim());
	TRY(parts_.resetter.reset());
	pci_set_master(&pci.raw_device());
	bus_mastering_ = decltype(bus_mastering_){&pci.raw_device()};

	TRY(firmware_.start());
	chip_ = TRY(parts_.product.model.start(pci, firmware_, parts_.parameters));
	const Capabilities &capabilities = chip_->capabilities();
	TRY(error_buffer_.map(pci, capabilities.error_buffer));
	adapter_ = TRY(make<Adapter>(pci, firmware_, *chip_));
	TRY(adapter_->start(parts_.parameters));
	TRY(watchdog_.start(adapter_->events, adapter_->interrupts().sources(0)));
	symptoms_ = TRY(adapter_->events.subscribe({Subject::hardware, 0, adapter_->interrupts().sources()},
						   parts_.health.symptoms()));
	for (PortNumber port = 1; port <= capabilities.port_count; ++port)
		link_changes_[port - 1] = TRY(adapter_->port(port).listen(parts_.health.symptoms()));
	if (capabilities.runs(LinkLayer::ethernet))
		nic_ = TRY(make_started<net::Nic>(*adapter_));
	parts_.health.record(capabilities.identity);
	return {};
}

Status RunningCard::publish(const char *name, const rdma::Interfaces &interfaces)
{
	device_ = TRY(rdma::Device::add(*adapter_, parts_.product.abi, name, interfaces));
	const Identity &identity = adapter_->capabilities.identity;
	dev_info(parts_.pci.log(), "%s: %s, firmware %u.%u.%u\n", dev_name(&device_->dev), identity.model,
		 identity.firmware_major, identity.firmware_minor, identity.firmware_subminor);
	return {};
}

bool RunningCard::announce_failure()
{
	// The owner hears of a fence just before it ends, and this waits for that end.
	const bool runs = firmware_.check_health([] { return std::optional<Fault>{}; });
	if (runs || std::exchange(has_announced_failure_, true))
		return false;
	if (device_)
		rdma::Device::of(device_.get()).liveness().announce_death(*device_);
	return true;
}

u32 RunningCard::read(u32 offset)
{
	return parts_.pci.registers().read(hw::Hcr::bar_offset + offset);
}

void RunningCard::write(u32 offset, Be32 value)
{
	parts_.pci.registers().write(hw::Hcr::bar_offset + offset, value);
}

// A reset that fails has still turned bus mastering off.
void RunningCard::fence(const Fault &fault)
{
	pci_clear_master(&parts_.pci.raw_device());
	dev_err(parts_.pci.log(), "stopping the card: %s%s%s\n", fault.kind, fault.detail ? ": " : "",
		fault.detail ? fault.detail : "");
	examine(fault);
	(void)parts_.resetter.reset();
	parts_.owner.on_fenced();
}

void RunningCard::examine(const Fault &fault)
{
	Autopsy autopsy{.fault = fault};
	if (!parts_.pci.is_cut_off()) {
		autopsy.pci_status_and_command = PciConfigSpace{parts_.pci.raw_device()}.read(PCI_COMMAND);
		for (u32 index = 0; index < autopsy.command_register.size(); ++index)
			autopsy.command_register[index] = read(index * sizeof(u32));
		autopsy.error_dwords = error_buffer_.dwords();
		for (u32 index = 0; index < autopsy.error_dwords; ++index)
			autopsy.error_buffer[index] = error_buffer_.read(index);
	}
	parts_.health.record(autopsy);
}

} // namespace ridge
