// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The memory on a Tavor card. It holds the tables, and the host sees it in a BAR unless it is hidden.
#pragma once

#include <cstdlib>
#include <memory>

#include "model/firmware/context_memory.hpp"
#include "model/pci/config_space.hpp"

namespace ridge::model::infinihost {

class Ddr : public ContextMemory {
public:
	static constexpr u64 size = 128 << 20;
	static constexpr u64 firmware_size = 6 << 20; // at the top

	explicit Ddr(const pci::ConfigSpace &config);

	bool hidden() const { return config_.identity().ddr_bar_size == 0; }
	IcmAddress start() const;
	std::span<u8> bytes() { return {bytes_.get(), size}; }

	bool has_room(IcmAddress address, u64 length) const override;
	bool backs(IcmAddress address, u64 length) const override { return has_room(address, length); }
	bool read(IcmAddress address, std::span<u8> into) override;
	bool write(IcmAddress address, std::span<const u8> from) override;

private:
	struct Free {
		void operator()(u8 *bytes) const { std::free(bytes); }
	};

	const pci::ConfigSpace &config_;
	std::unique_ptr<u8, Free> bytes_; // from calloc, so that pages cost nothing until they are touched
};

} // namespace ridge::model::infinihost
