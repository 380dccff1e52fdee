// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A QEMU guest as a bus: its memory is shared with this process, and its interrupts are eventfds.
#pragma once

#include <memory>
#include <set>
#include <sys/types.h>

#include "model/core/descriptor.hpp"
#include "model/core/range_map.hpp"
#include "model/pci/bus.hpp"
#include "model/vfio/protocol.hpp"

namespace ridge::model::vfio {

class Guest : public pci::Bus {
public:
	bool read(BusAddress address, std::span<u8> into) override;
	bool write(BusAddress address, std::span<const u8> from) override;
	void send_msix(u32 vector) override;
	void set_intx(bool asserted) override;

	// False if the request makes no sense. Memory without a file stays out of the card's reach.
	bool map(const DmaMap &request, const Descriptor &file);
	bool unmap(const DmaUnmap &request);

	// An empty descriptor disconnects the interrupt.
	void connect_msix(u32 vector, Descriptor event);
	void disconnect_msix();
	void connect_intx(Descriptor event);
	void mask_intx(bool masked);

	void disconnect();

	// As on a platform that grants MSI-X and then never delivers it.
	void lose_msix() { loses_msix_ = true; }

private:
	struct Memory {
		u8 *host;
		bool writable;

		Memory operator+(u64 bytes) const { return {host + bytes, writable}; }
	};

	struct Unmap {
		u64 size;
		void operator()(u8 *host) const;
	};
	using Mapping = std::unique_ptr<u8, Unmap>;

	std::span<u8> contents_of(const Descriptor &file);
	void update_intx();

	std::map<std::pair<dev_t, ino_t>, Mapping> files_; // every DMA map passes the same few again
	RangeMap<Memory> memory_;

	std::map<u32, Descriptor> msix_;
	std::set<u32> pending_msix_; // sent before the guest had first unmasked them
	bool loses_msix_ = false;
	Descriptor intx_;
	bool intx_asserted_ = false;
	bool intx_masked_ = false;
};

} // namespace ridge::model::vfio
