// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/reset/reset.hpp"

#include "ridge/hw/registers.hpp"

namespace ridge::inline core {
namespace {

constexpr Milliseconds semaphore_limit = seconds(10);
constexpr Milliseconds return_limit = seconds(10);
// After ownership is given up, the firmware needs this long before the next driver may take it.
constexpr Milliseconds ownership_settling = seconds(1);

} // namespace

Status Resetter::start()
{
	if (pci_dev *bridge = find_own_bridge())
		bridge_config_.emplace(*bridge);

	const Status saved = saved_.save(config_, bridge_config_ ? &*bridge_config_ : nullptr);
	if (!saved)
		dev_err(pci_.log(), "cannot save the PCI configuration of the card or its bridge\n");
	return saved;
}

Result<Resetter::Ownership> Resetter::claim()
{
	if (rules_.ownership_register == 0)
		return Ownership{};
	if (pci_.registers().read(rules_.ownership_register) != 0) {
		dev_err(pci_.log(), "another function or host owns the card\n");
		return Error{EBUSY};
	}
	return Ownership{*this, {}};
}

void Resetter::take_back(Semaphore)
{
	if (pci_.is_cut_off())
		return;
	pci_.registers().write(rules_.ownership_register, 0U);
	sleep_for(ownership_settling);
}

// Behind a bridge that has lost its own configuration, the card reads all ones.
bool Resetter::reach()
{
	if (pci_.is_cut_off())
		return false;
	const u32 command = config_.read(PCI_COMMAND);
	if (command != ~0U && (command & PCI_COMMAND_MEMORY))
		return true;
	return saved_.restore(Milliseconds{0}) && config_.read(PCI_VENDOR_ID) != ~0U;
}

Status Resetter::reset()
{
	pci_clear_master(&pci_.raw_device());
	if (!reach()) {
		dev_err(pci_.log(), "the card does not answer\n");
		return Error{ENODEV};
	}
	if (rules_.reset_semaphore != 0)
		TRY(take_reset_semaphore());

	pci_.begin_reset(hw::reset_register, hw::reset_value);
	sleep_for(Milliseconds{hw::reset_quiet_ms});

	const Status restored = saved_.restore(return_limit);
	pci_.end_reset();
	if (!restored)
		dev_err(pci_.log(), "the card did not come back after its reset\n");
	return restored;
}

// It keeps a reset from interrupting a firmware update (rule 2).
Status Resetter::take_reset_semaphore()
{
	const Status taken = poll_until(semaphore_limit, [this] {
		// All ones is no holder, but a chip that needs its reset.
		const u32 holder = pci_.registers().read(rules_.reset_semaphore);
		return holder == 0 || holder == ~0U;
	});
	if (!taken)
		dev_err(pci_.log(), "the reset semaphore is held; is a flash tool running?\n");
	return taken;
}

// A parent outlives its children's bindings, so this needs no reference.
pci_dev *Resetter::find_own_bridge() const
{
	const pci_dev &function = pci_.raw_device();
	pci_dev *parent = function.bus->self;
	const bool is_own = rules_.bridge_id != 0 && parent && parent->vendor == function.vendor &&
			    parent->device == rules_.bridge_id;
	return is_own ? parent : nullptr;
}

} // namespace ridge::inline core
