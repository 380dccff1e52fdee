// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The machine that a card is plugged into: a QEMU guest, or a test.
#pragma once

#include <span>

#include "ridge/hw/types.hpp"

namespace ridge::model::pci {

class Bus {
public:
	virtual ~Bus() = default;

	// False if any byte is unmapped. An aligned dword or qword moves in one piece, after all earlier
	// writes.
	virtual bool read(BusAddress address, std::span<u8> into) = 0;
	virtual bool write(BusAddress address, std::span<const u8> from) = 0;

	virtual void send_msix(u32 vector) = 0;
	virtual void set_intx(bool asserted) = 0;
};

} // namespace ridge::model::pci
