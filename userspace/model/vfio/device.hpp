// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Answers vfio-user requests for one PCI function.
#pragma once

#include <vector>

#include "model/pci/function.hpp"
#include "model/vfio/guest.hpp"

namespace ridge::model::vfio {

struct Message {
	Request request;
	std::span<const u8> body;
	std::vector<Descriptor> descriptors;
};

class Device {
public:
	Device(Guest &guest, pci::Function &function) : guest_(guest), function_(function) {}

	// Appends the reply's body to `reply`. False if the request is malformed or unknown.
	bool serve(Message &message, std::vector<u8> &reply);
	void disconnect();

private:
	bool dma_map(const Message &message);
	bool dma_unmap(const Message &message, std::vector<u8> &reply);
	bool region_info(const Message &message, std::vector<u8> &reply) const;
	bool interrupt_info(const Message &message, std::vector<u8> &reply) const;
	bool set_interrupts(Message &message);
	bool region_read(const Message &message, std::vector<u8> &reply);
	bool region_write(const Message &message, std::vector<u8> &reply);
	u32 interrupt_count(u32 index) const;

	Guest &guest_;
	pci::Function &function_;
};

} // namespace ridge::model::vfio
