// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Taking a card over, and resetting it.
#pragma once

#include "core/chip.hpp"
#include "core/reset/saved_config.hpp"

namespace ridge::inline core {

class Resetter : Pinned {
public:
	Resetter(PciFunction &pci, const ResetRules &rules)
		: pci_(pci), rules_(rules), config_(pci.raw_device())
	{
	}

	// Records the card's configuration.
	Status start();

	// Keeps other functions and hosts away.
	struct Semaphore {};
	using Ownership = Lease<Resetter, Semaphore>;
	Result<Ownership> claim();

	// Whether the card answers. If it has lost its configuration, that is put back.
	bool reach();

	// Leaves the chip as it is after power-on, with bus mastering off.
	Status reset();

private:
	friend Ownership;
	void take_back(Semaphore);

	Status take_reset_semaphore();
	pci_dev *find_own_bridge() const;

	PciFunction &pci_;
	const ResetRules rules_;
	PciConfigSpace config_;
	std::optional<PciConfigSpace> bridge_config_;
	SavedConfig saved_;
};

} // namespace ridge::inline core
