// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The one UDP port on which a card looks into VXLAN tunnels. Its interfaces share it, and the kernel chooses
// it from their tunnels.
#pragma once

#include "net/nic.hpp"

namespace ridge::net {

class Vxlan : Pinned {
public:
	Status attach(Nic &nic);
	void detach();

	// Before the interface is registered.
	void offer(net_device &netdev);
	// Before the port opens.
	Status prepare(EthernetPort &port);

	// In any context. It is 0 while there is none.
	u16 udp_port() const { return udp_port_.load(); }

private:
	Status change(u16 udp_port);
	Status tell_card(u16 udp_port);

	udp_tunnel_nic_shared shared_{};
	udp_tunnel_nic_info description_{};

	Mutex<"ridge.net.vxlan"> lock_; // Guards nic_, and the changes of udp_port_.
	Nic *nic_ = nullptr;
	Relaxed<u16> udp_port_;
};

} // namespace ridge::net
