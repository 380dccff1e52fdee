// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A function's PCI configuration space. It is little-endian, as the hosts that run the model are.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "ridge/hw/registers.hpp"

namespace ridge::model::pci {

enum class Interface {
	pci_x,
	express,
	express_with_recovery, // also function-level reset and advanced error reporting
};

struct Identity {
	u16 vendor_id = hw::mellanox_vendor_id;
	u16 device_id = 0;
	u8 revision = 0;
	u32 class_code = 0x0c0600; // InfiniBand
	u16 subsystem_vendor_id = hw::mellanox_vendor_id;
	std::optional<u16> subsystem_id{}; // the device's, unless given
	bool narrow_link = false;	   // It has trained at four lanes of its eight.
	Interface interface = Interface::express;
	u8 msix_capability = 0; // its offset
	u16 msix_vectors = 0;
	u32 msix_table = 0; // this and the next are offsets in BAR 0
	u32 msix_pending = 0;
	u64 ddr_bar_size = 0;
};

inline constexpr u64 uar_bar_size = 8 << 20;

class ConfigSpace {
public:
	explicit ConfigSpace(const Identity &identity);

	void reset();

	// The caller keeps an access within size().
	u32 size() const;
	void read(u32 offset, std::span<u8> into) const;
	void write(u32 offset, std::span<const u8> from);
	bool starts_function_reset(u32 offset, std::span<const u8> from) const;

	const Identity &identity() const { return identity_; }
	u64 bar_size(unsigned bar) const;
	BusAddress bar_address(unsigned bar) const;
	bool decodes(unsigned bar) const;
	bool bus_master_enabled() const;
	bool msix_enabled() const;
	bool intx_disabled() const;
	void set_interrupt_status(bool pending);

private:
	template <class T> T get(u32 offset) const;
	template <class T> void define(u32 offset, T value, T writable = 0);
	void define_header();
	void define_bar(unsigned bar, u64 type);
	void add_capability(u8 offset, u8 id);
	void define_msix();
	void define_pci_x();
	void define_express();
	void define_error_reporting();

	Identity identity_;
	std::array<u8, 4096> bytes_{};
	std::array<u8, 4096> writable_{};
};

} // namespace ridge::model::pci
