// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Both Ethernet ports as one, for verbs. All QPs are then on port 1, and the card is told which cable that
// is.
#pragma once

#include "core/ethernet/hardware.hpp"

namespace ridge::inline core {

// Its user serialises the changes. It is made and undone only while there is no RDMA device.
class Bond : Pinned {
public:
	explicit Bond(EthernetHardware *hardware) : hardware_(hardware) {}
	~Bond() { (void)follow(std::nullopt); }

	// With no map the ports part. After a failure the call can be repeated.
	Status follow(const std::optional<PortMap> &map)
	{
		if (map.has_value() != is_on()) {
			TRY(hardware_->merge_ports(map.has_value()));
			is_on_.store(map.has_value());
		}
		const PortMap wanted = map.value_or(apart);
		if (wanted[0] != map_[0] || wanted[1] != map_[1])
			TRY(hardware_->map_ports(wanted));
		map_ = wanted;
		return {};
	}

	bool is_on() const { return is_on_.load(); }

private:
	static constexpr PortMap apart{1, 2};

	EthernetHardware *const hardware_;
	Relaxed<bool> is_on_;
	PortMap map_ = apart;
};

} // namespace ridge::inline core
