// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The cables between the ports of every card, and the switch in the middle.
#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <vector>

#include "model/core/scheduler.hpp"
#include "ridge/hw/types.hpp"

namespace ridge::model {

namespace ethernet {
class Network;
}
struct Packet;
class Port;

enum class Topology {
	switched, // every port on one switch
	direct,	  // cards in pairs, port p to port p; a card left over has port 1 cabled to port 2
};

class Fabric {
public:
	static constexpr std::size_t max_switch_ports = 254;

	explicit Fabric(Scheduler &scheduler);
	~Fabric();

	// Each adapter adds its ports as it is built. The fabric must outlive the adapters.
	void add_node(std::vector<Port *> ports);
	void remove_node(const std::vector<Port *> &ports);
	// Called once, after the last adapter is built. False if the switch would need too many ports.
	bool lay_cables(Topology topology);

	// Null unless an adapter's port has this LID.
	const Port *port_with_lid(u16 lid) const;

	// Queues a packet for the far end of the port's cable.
	void transmit(Port &from, Packet &&packet);
	// Queues a packet for the port itself. It crosses no cable.
	void loop_back(Port &port, Packet &&packet);
	// Delivers what is queued, with all that it provokes. This also happens by itself, on a timer.
	void deliver();

	// Sees the bytes of each packet that enters a cable, and may damage them, or return false to lose
	// them. Nothing else damages a packet, so CRCs are computed and checked only while there is a tap.
	using Tap = std::function<bool(const Port &from, std::vector<u8> &frame)>;
	void set_tap(Tap tap);

	ethernet::Network &ethernet();

	void capture_to(std::FILE *file);
	// A node calls this for each packet that it makes, so that a capture holds it once, however far it
	// goes.
	void capture(const Packet &packet) const;

private:
	struct State;
	std::unique_ptr<State> state_;
};

} // namespace ridge::model
