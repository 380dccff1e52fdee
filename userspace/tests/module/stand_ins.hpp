// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What the module's code finds around it in these tests. Include this first.
//
// The tests give each message as its dwords that are not zero, by offset. Those numbers are what the stock
// drivers and providers send, and owe nothing to include/ridge/hw.
#pragma once

// The C library declares these names differently, and has macros for the errno values, so it comes second.
#define dev_t kernel_dev_t
#define snprintf kernel_snprintf
#define __be16 kernel_be16
#define __be32 kernel_be32
#define __be64 kernel_be64
#include <rdma_bindings.hpp>
#undef dev_t
#undef snprintf
#undef __be16
#undef __be32
#undef __be64

#include <map>

#include <gtest/gtest.h>

#include "core/command/firmware.hpp"
#include "runtime/pci.hpp"

namespace ridge::test {

struct Dwords : std::map<u32, u32> {
	using map::map;

	// The card's are big-endian.
	static Dwords of(Bytes bytes);
	void write_to(std::span<std::byte> bytes) const;
};

// With the bits of both.
Dwords operator|(Dwords one, const Dwords &other);

struct Sent {
	u32 opcode;
	u32 opcode_modifier;
	u32 input_modifier;
	Dwords mailbox;
	bool has_output_mailbox = false;

	bool operator==(const Sent &) const = default;
};

void PrintTo(const Dwords &dwords, std::ostream *stream);
void PrintTo(const Sent &command, std::ostream *stream);

// Stands in for the command engine, and so for all that lies behind it.
class FakeFirmware final : CommandRegister {
public:
	FakeFirmware();

	// The one command since the last call.
	Sent take();

	pci_dev function{};
	PciFunction pci{function};
	Firmware firmware{pci.dma(), *this, {}};

	std::vector<Sent> sent;
	Dwords answer;
	int error = 0;

private:
	u32 read(u32) override { return 0; }
	void write(u32, Be32) override {}
	void fence(const Fault &) override {}
};

// The reason that the module last gave for a refusal.
extern std::string last_refusal;

} // namespace ridge::test
