// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "runtime/pci.hpp"

namespace ridge {

u32 PciConfigSpace::read(u32 offset)
{
	u32 value = 0;
	return pci_read_config_dword(pci_, static_cast<int>(offset), &value) == 0 ? value : ~0U;
}

Status PciConfigSpace::write(u32 offset, u32 value)
{
	return require(pci_write_config_dword(pci_, static_cast<int>(offset), value) == 0, ENODEV);
}

Status PciConfigSpace::write_word(u32 offset, u16 value)
{
	return require(pci_write_config_word(pci_, static_cast<int>(offset), value) == 0, ENODEV);
}

u32 PciConfigSpace::find_capability(int id)
{
	return pci_find_capability(pci_, id);
}

Status PciFunction::enable(const char *driver_name)
{
	constexpr unsigned largest_dma_segment = 1U << 30;

	TRY(from_errno(pci_enable_device(&pci_)));
	enabled_ = decltype(enabled_){&pci_};
	// A crashed kernel may have left the card running.
	pci_clear_master(&pci_);

	TRY(from_errno(pci_request_selected_regions(&pci_, claimed_bars, driver_name)));
	regions_ = decltype(regions_){&pci_};

	TRY(from_errno(dma_set_mask_and_coherent(&pci_.dev, ~0ULL)));
	dma_set_max_seg_size(&pci_.dev, largest_dma_segment);

	registers_ = TRY(map(Bar::registers, 0, size_of(Bar::registers)));
	return {};
}

void PciFunction::begin_reset(u32 offset, u32 value)
{
	const auto held = reset_lock_.hold();
	is_resetting_ = true;
	registers_.write(offset, value);
}

void PciFunction::end_reset()
{
	const auto held = reset_lock_.hold();
	is_resetting_ = false;
}

MmioAddress PciFunction::address_in(Bar bar, u64 offset) const
{
	return MmioAddress{pci_resource_start(&pci_, raw(bar)) + offset};
}

Result<Mmio> PciFunction::map(Bar bar, u64 offset, std::size_t size) const
{
	if (offset >= size_of(bar) || size > size_of(bar) - offset) {
		dev_err(log(), "BAR %d is too small for %zu bytes at %#llx\n", raw(bar), size, offset);
		return Error{ENODEV};
	}
	return Mmio::map(address_in(bar, offset), size);
}

Result<InterruptVectors> InterruptVectors::msi_x(PciFunction &function, u32 least, u32 most)
{
	return allocate(function, least, most, PCI_IRQ_MSIX);
}

Result<InterruptVectors> InterruptVectors::intx(PciFunction &function)
{
	return allocate(function, 1, 1, PCI_IRQ_INTX);
}

Result<InterruptVectors> InterruptVectors::allocate(PciFunction &function, u32 least, u32 most, unsigned kind)
{
	const int granted = pci_alloc_irq_vectors(&function.raw_device(), least, most, kind);
	TRY(from_errno(granted));

	InterruptVectors vectors;
	vectors.pci_ = decltype(pci_){&function.raw_device()};
	vectors.count_ = granted;
	vectors.kind_ = kind;
	return vectors;
}

InterruptHandler::~InterruptHandler()
{
	if (cookie_)
		free_irq(irq_, cookie_);
}

} // namespace ridge
