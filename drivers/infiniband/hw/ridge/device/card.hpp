// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A card, for as long as the driver is bound to it.
#pragma once

#include "firmware/reset.hpp"
#include "verbs/device.hpp"

namespace ridge {

struct Product {
	u16 vendor;
	u16 device;
	const ChipModel &model;
	const abi::Abi &(&abi)();
};

// All that a reset wipes out, from the command engine up to the registered device.
class RunningCard : Pinned {
public:
	RunningCard(PciFunction &pci, CommandRegister &hcr, const Product &product);

	Status start(const ridge_parameters &parameters);

private:
	PciFunction &pci_;
	const Product &product_;
	Firmware firmware_;
	Box<Chip> chip_;
	Box<Adapter> adapter_;
	verbs::Device::Registered device_;
};

class Card final : CommandRegister, Pinned {
public:
	Card(pci_dev &pci, const Product &product);

	Status start(const char *driver_name, const ridge_parameters &parameters);

private:
	u32 read(u32 offset) override;
	void write(u32 offset, Be32 value) override;
	void fence() override;

	const Product &product_;
	PciFunction pci_;
	Resetter resetter_;
	Box<RunningCard> running_;
};

} // namespace ridge
