// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "device/card.hpp"

#include "ridge/hw/registers.hpp"

namespace ridge {

RunningCard::RunningCard(PciFunction &pci, CommandRegister &hcr, const Product &product)
	: pci_(pci), product_(product), firmware_(pci.dma(), hcr, product.model.commands)
{
}

Status RunningCard::start(const ridge_parameters &parameters)
{
	TRY(firmware_.start());
	chip_ = TRY(product_.model.start(pci_, firmware_, parameters));
	adapter_ = TRY(make<Adapter>(pci_, firmware_, *chip_));
	TRY(adapter_->start(parameters));
	device_ = TRY(verbs::Device::add(*adapter_, product_.abi()));

	const Identity &identity = chip_->capabilities().identity;
	dev_info(pci_.log(), "%s: %s, firmware %u.%u.%u\n", dev_name(&device_->dev), identity.model,
		 identity.firmware_major, identity.firmware_minor, identity.firmware_subminor);
	return {};
}

Card::Card(pci_dev &pci, const Product &product)
	: product_(product), pci_(pci), resetter_(pci_, product.model.reset)
{
}

// Whatever ran the card before may have left it writing to memory, so DMA is allowed only after the reset.
Status Card::start(const char *driver_name, const ridge_parameters &parameters)
{
	if (pci_.size_of(Bar::registers) != hw::register_bar_size || pci_.size_of(Bar::doorbells) == 0) {
		dev_err(pci_.log(), "the card's BARs are missing or have the wrong size\n");
		return Error{ENODEV};
	}
	TRY(pci_.enable(driver_name));
	TRY(resetter_.start());
	TRY(resetter_.reset());
	pci_set_master(&pci_.raw_device());

	CommandRegister &hcr = *this;
	running_ = TRY(make<RunningCard>(pci_, hcr, product_));
	return running_->start(parameters);
}

u32 Card::read(u32 offset)
{
	return pci_.registers().read(hw::Hcr::bar_offset + offset);
}

void Card::write(u32 offset, Be32 value)
{
	pci_.registers().write(hw::Hcr::bar_offset + offset, value);
}

// A reset that fails has still turned bus mastering off.
void Card::fence()
{
	dev_warn(pci_.log(), "stopping the card; bind the driver to it again to restart it\n");
	(void)resetter_.reset();
}

} // namespace ridge
