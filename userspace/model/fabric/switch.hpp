// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A managed switch: it forwards by the tables that a subnet manager gives it, and by directed route.
#pragma once

#include "model/agents/node.hpp"
#include "model/fabric/fabric.hpp"

namespace ridge::model {

class Switch final : public Node {
public:
	Switch(Fabric &fabric, Scheduler &scheduler, u8 ports);

private:
	void receive(Port &arrival, Packet &&packet) override;
	void state_changed(Port &port, ib::PortState before) override;
	ib::MadStatus access_own_attribute(ib::Mad &mad) override;

	u16 lid() { return port(0)->lid(); }
	void forward(Packet &&packet, Port &arrival);
	void replicate(const Packet &packet, const Port &arrival);
	void manage(const Packet &packet, Port &arrival);
	void route_outbound(ib::Mad mad, const Packet &packet, Port &arrival);
	void route_returning(ib::Mad mad);
	void send_directed(const ib::Mad &mad, u8 port_number);
	void send_trap();
	ib::MadStatus access_switch_info(ib::Mad &mad);

	Fabric &fabric_;
	ib::SwitchInfo info_{};
	std::vector<u8> unicast_table_;
	std::vector<std::vector<Be16>> multicast_tables_; // one for each group of sixteen ports
	Timer trap_timer_;
	unsigned traps_left_ = 0;
	u64 trap_transaction_ = 0;
};

} // namespace ridge::model
