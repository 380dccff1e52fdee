// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/pci/config_space.hpp"

#include <algorithm>
#include <cstring>
#include <linux/pci_regs.h>

#include "ridge/hw/infinihost/registers.hpp"

namespace ridge::model::pci {

namespace {

constexpr u8 power_capability = 0x40;
constexpr u8 express_capability = 0x60;
constexpr u8 pci_x_capability = 0x70;
constexpr u32 error_capability = PCI_CFG_SPACE_SIZE;

} // namespace

template <class T> T ConfigSpace::get(u32 offset) const
{
	T value;
	std::memcpy(&value, &bytes_[offset], sizeof(T));
	return value;
}

template <class T> void ConfigSpace::define(u32 offset, T value, T writable)
{
	std::memcpy(&bytes_[offset], &value, sizeof(T));
	std::memcpy(&writable_[offset], &writable, sizeof(T));
}

ConfigSpace::ConfigSpace(const Identity &identity) : identity_(identity)
{
	reset();
}

void ConfigSpace::reset()
{
	bytes_ = {};
	define_header();
	if (identity_.interface == Interface::pci_x)
		define_pci_x();
	else
		define_express();
	if (identity_.interface == Interface::express_with_recovery)
		define_error_reporting();
	define_msix();
}

void ConfigSpace::define_header()
{
	define<u16>(PCI_VENDOR_ID, identity_.vendor_id);
	define<u16>(PCI_DEVICE_ID, identity_.device_id);
	define<u16>(PCI_COMMAND, 0,
		    PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_PARITY | PCI_COMMAND_SERR |
			    PCI_COMMAND_INTX_DISABLE);
	define<u16>(PCI_STATUS, PCI_STATUS_CAP_LIST);
	define<u32>(PCI_CLASS_REVISION, identity_.class_code << 8 | identity_.revision);
	define<u8>(PCI_CACHE_LINE_SIZE, 0, 0xff);
	define<u16>(PCI_SUBSYSTEM_VENDOR_ID, identity_.subsystem_vendor_id);
	define<u16>(PCI_SUBSYSTEM_ID, identity_.subsystem_id.value_or(identity_.device_id));
	define<u8>(PCI_INTERRUPT_LINE, 0, 0xff);
	define<u8>(PCI_INTERRUPT_PIN, 1);
	define_bar(hw::register_bar, PCI_BASE_ADDRESS_MEM_TYPE_64);
	define_bar(hw::uar_bar, PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH);
	define_bar(hw::infinihost::ddr_bar, PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH);
}

void ConfigSpace::define_bar(unsigned bar, u64 type)
{
	if (bar_size(bar))
		define<u64>(PCI_BASE_ADDRESS_0 + bar * sizeof(u32), type, ~(bar_size(bar) - 1));
}

void ConfigSpace::add_capability(u8 offset, u8 id)
{
	define<u8>(offset + PCI_CAP_LIST_ID, id);
	define<u8>(offset + PCI_CAP_LIST_NEXT, bytes_[PCI_CAPABILITY_LIST]);
	define<u8>(PCI_CAPABILITY_LIST, offset);
}

void ConfigSpace::define_msix()
{
	const u8 base = identity_.msix_capability;
	add_capability(base, PCI_CAP_ID_MSIX);
	define<u16>(base + PCI_MSIX_FLAGS, identity_.msix_vectors - 1,
		    PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL);
	define<u32>(base + PCI_MSIX_TABLE, identity_.msix_table);
	define<u32>(base + PCI_MSIX_PBA, identity_.msix_pending);
}

void ConfigSpace::define_pci_x()
{
	add_capability(pci_x_capability, PCI_CAP_ID_PCIX);
	define<u16>(pci_x_capability + PCI_X_CMD, 0,
		    PCI_X_CMD_DPERR_E | PCI_X_CMD_ERO | PCI_X_CMD_MAX_READ | PCI_X_CMD_MAX_SPLIT);
	define<u32>(pci_x_capability + PCI_X_STATUS,
		    PCI_X_STATUS_64BIT | PCI_X_STATUS_133MHZ | PCI_X_STATUS_MAX_READ);
}

void ConfigSpace::define_express()
{
	constexpr u16 power_version = 2;
	constexpr u16 link = PCI_EXP_LNKSTA_NLW_X8 | PCI_EXP_LNKSTA_CLS_2_5GB;
	constexpr u16 narrow_link = PCI_EXP_LNKSTA_NLW_X4 | PCI_EXP_LNKSTA_CLS_2_5GB;
	// QEMU drops injected errors unless reporting is on from the start.
	constexpr u16 reporting =
		PCI_EXP_DEVCTL_CERE | PCI_EXP_DEVCTL_NFERE | PCI_EXP_DEVCTL_FERE | PCI_EXP_DEVCTL_URRE;
	const bool recovers = identity_.interface == Interface::express_with_recovery;

	add_capability(express_capability, PCI_CAP_ID_EXP);
	define<u16>(express_capability + PCI_EXP_FLAGS, recovers ? 2 : 1);
	define<u32>(express_capability + PCI_EXP_DEVCAP,
		    PCI_EXP_DEVCAP_RBER | (recovers ? PCI_EXP_DEVCAP_FLR : 0));
	define<u16>(express_capability + PCI_EXP_DEVCTL, reporting, PCI_EXP_DEVCTL_BCR_FLR - 1);
	define<u32>(express_capability + PCI_EXP_LNKCAP, link);
	define<u16>(express_capability + PCI_EXP_LNKCTL, 0,
		    PCI_EXP_LNKCTL_ASPMC | PCI_EXP_LNKCTL_RCB | PCI_EXP_LNKCTL_CCC | PCI_EXP_LNKCTL_ES);
	define<u16>(express_capability + PCI_EXP_LNKSTA, identity_.narrow_link ? narrow_link : link);

	add_capability(power_capability, PCI_CAP_ID_PM);
	define<u16>(power_capability + PCI_PM_PMC, power_version);
	define<u16>(power_capability + PCI_PM_CTRL, PCI_PM_CTRL_NO_SOFT_RESET, PCI_PM_CTRL_STATE_MASK);
}

void ConfigSpace::define_error_reporting()
{
	constexpr u32 version = 2;
	define<u32>(error_capability, version << 16 | PCI_EXT_CAP_ID_ERR);
	define<u32>(error_capability + PCI_ERR_UNCOR_MASK, 0, ~0U);
	define<u32>(error_capability + PCI_ERR_UNCOR_SEVER,
		    PCI_ERR_UNC_DLP | PCI_ERR_UNC_FCP | PCI_ERR_UNC_RX_OVER | PCI_ERR_UNC_MALF_TLP, ~0U);
	define<u32>(error_capability + PCI_ERR_COR_MASK, 0, ~0U);
}

u32 ConfigSpace::size() const
{
	return identity_.interface == Interface::pci_x ? PCI_CFG_SPACE_SIZE : PCI_CFG_SPACE_EXP_SIZE;
}

void ConfigSpace::read(u32 offset, std::span<u8> into) const
{
	std::copy_n(bytes_.begin() + offset, into.size(), into.begin());
}

void ConfigSpace::write(u32 offset, std::span<const u8> from)
{
	for (const u8 byte : from) {
		bytes_[offset] = (bytes_[offset] & ~writable_[offset]) | (byte & writable_[offset]);
		++offset;
	}
}

bool ConfigSpace::starts_function_reset(u32 offset, std::span<const u8> from) const
{
	constexpr u32 high_byte = express_capability + PCI_EXP_DEVCTL + 1;
	return identity_.interface == Interface::express_with_recovery && offset <= high_byte &&
	       high_byte - offset < from.size() && (from[high_byte - offset] << 8 & PCI_EXP_DEVCTL_BCR_FLR);
}

u64 ConfigSpace::bar_size(unsigned bar) const
{
	switch (bar) {
	case hw::register_bar:
		return hw::register_bar_size;
	case hw::uar_bar:
		return uar_bar_size;
	case hw::infinihost::ddr_bar:
		return identity_.ddr_bar_size;
	default:
		return 0;
	}
}

BusAddress ConfigSpace::bar_address(unsigned bar) const
{
	return BusAddress{get<u64>(PCI_BASE_ADDRESS_0 + bar * sizeof(u32)) & PCI_BASE_ADDRESS_MEM_MASK};
}

bool ConfigSpace::decodes(unsigned bar) const
{
	return (get<u16>(PCI_COMMAND) & PCI_COMMAND_MEMORY) && bar_address(bar) != BusAddress{};
}

bool ConfigSpace::bus_master_enabled() const
{
	return get<u16>(PCI_COMMAND) & PCI_COMMAND_MASTER;
}

bool ConfigSpace::msix_enabled() const
{
	return get<u16>(identity_.msix_capability + PCI_MSIX_FLAGS) & PCI_MSIX_FLAGS_ENABLE;
}

bool ConfigSpace::intx_disabled() const
{
	return get<u16>(PCI_COMMAND) & PCI_COMMAND_INTX_DISABLE;
}

void ConfigSpace::set_interrupt_status(bool pending)
{
	define<u16>(PCI_STATUS, PCI_STATUS_CAP_LIST | (pending ? PCI_STATUS_INTERRUPT : 0));
}

} // namespace ridge::model::pci
