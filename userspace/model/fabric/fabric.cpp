// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/fabric/fabric.hpp"

#include <algorithm>
#include <deque>

#include "model/ethernet/network.hpp"
#include "model/fabric/switch.hpp"
#include "model/wire/capture.hpp"

namespace ridge::model {
namespace {

using NodePorts = std::vector<Port *>;

// Every port of the switch costs the subnet manager several MADs, so it is no larger than it must be.
constexpr std::size_t min_switch_ports = 8;

void cable_in_pairs(const std::vector<NodePorts> &nodes)
{
	for (std::size_t i = 0; i + 1 < nodes.size(); i += 2)
		for (std::size_t port = 0; port < std::min(nodes[i].size(), nodes[i + 1].size()); ++port)
			nodes[i][port]->connect(*nodes[i + 1][port]);
	if (nodes.size() % 2 == 1 && nodes.back().size() >= 2)
		nodes.back()[0]->connect(*nodes.back()[1]);
}

} // namespace

struct Fabric::State {
	struct Delivery {
		Port *to;
		Packet packet;
	};

	Scheduler &scheduler;
	Timer timer;
	std::vector<NodePorts> nodes{};
	std::unique_ptr<Switch> the_switch{};
	std::deque<Delivery> in_flight{};
	Tap tap{};
	std::optional<Capture> capture{};
	ethernet::Network ethernet{scheduler};

	bool pass_tap(const Port &from, Packet &packet) const
	{
		std::vector<u8> frame = encode(packet);
		if (!tap(from, frame))
			return false;
		auto arrived = decode(frame);
		if (arrived)
			packet = std::move(*arrived);
		else
			++from.peer()->statistics.receive_errors;
		return arrived.has_value();
	}
};

Fabric::Fabric(Scheduler &scheduler) : state_(new State{scheduler, Timer{scheduler, [this] { deliver(); }}})
{
}

Fabric::~Fabric() = default;

void Fabric::add_node(std::vector<Port *> ports)
{
	state_->nodes.push_back(std::move(ports));
}

void Fabric::remove_node(const std::vector<Port *> &ports)
{
	std::erase(state_->nodes, ports);
	std::erase_if(state_->in_flight, [&](const State::Delivery &delivery) {
		return std::ranges::count(ports, delivery.to) > 0;
	});
}

bool Fabric::lay_cables(Topology topology)
{
	if (topology == Topology::direct) {
		cable_in_pairs(state_->nodes);
		state_->ethernet.cable_in_pairs();
		return true;
	}

	NodePorts ports;
	for (const NodePorts &node : state_->nodes)
		ports.insert(ports.end(), node.begin(), node.end());
	if (ports.size() > max_switch_ports)
		return false;

	state_->the_switch =
		std::make_unique<Switch>(*this, state_->scheduler, std::max(ports.size(), min_switch_ports));
	for (std::size_t i = 0; i < ports.size(); ++i)
		ports[i]->connect(*state_->the_switch->port(i + 1));
	state_->ethernet.cable_to_switch();
	return true;
}

const Port *Fabric::port_with_lid(u16 lid) const
{
	for (const NodePorts &node : state_->nodes)
		for (const Port *port : node)
			if (port->has_lid(lid))
				return port;
	return nullptr;
}

void Fabric::transmit(Port &from, Packet &&packet)
{
	if (!from.admit_outgoing(packet) || (state_->tap && !state_->pass_tap(from, packet)))
		return;
	if (from.peer()->admit_incoming(packet))
		loop_back(*from.peer(), std::move(packet));
}

void Fabric::loop_back(Port &port, Packet &&packet)
{
	state_->in_flight.push_back({&port, std::move(packet)});
	state_->timer.start_if_idle();
}

// This ends, because a request provokes at most one packet at once and a response provokes none.
void Fabric::deliver()
{
	while (!state_->in_flight.empty()) {
		auto [port, packet] = std::move(state_->in_flight.front());
		state_->in_flight.pop_front();
		port->owner().receive(*port, std::move(packet));
	}
	state_->timer.stop();
}

ethernet::Network &Fabric::ethernet()
{
	return state_->ethernet;
}

void Fabric::capture_to(std::FILE *file)
{
	state_->capture.emplace(file);
	state_->ethernet.observe([this](const ethernet::Frame &frame) {
		state_->capture->record(frame, state_->scheduler.now());
	});
}

void Fabric::capture(const Packet &packet) const
{
	if (state_->capture)
		state_->capture->record(packet, state_->scheduler.now());
}

void Fabric::set_tap(Tap tap)
{
	state_->tap = std::move(tap);
}

} // namespace ridge::model
