// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Whether each port is to be InfiniBand or Ethernet. The chip decides at its first start, and from then on
// this does, so that a restart changes no type.
#pragma once

#include "core/adapter.hpp"

namespace ridge {

// The card's lock guards it, but layer() and is_automatic() work without.
class PortTypes final : PortListener, Pinned {
public:
	using Watch = std::array<Port::Subscription, max_ports>;

	explicit PortTypes(device *log) : log_(log) {}

	void adopt(const Capabilities &capabilities);
	// Follows the links, since a port is sensed only while it has none.
	Result<Watch> watch(Adapter &adapter);

	PortNumber count() const { return count_; }
	bool may_run_ethernet() const;
	LinkLayer layer(PortNumber port) const { return ports_[port - 1].layer.load(); }
	bool is_automatic(PortNumber port) const { return ports_[port - 1].is_automatic.load(); }

	// No layer makes the port automatic: it takes the next type that it senses.
	Status choose(PortNumber port, std::optional<LinkLayer> layer);
	bool is_sensing() const { return ports_[0].is_sensing || ports_[1].is_sensing; }
	void sense(Adapter &adapter);

	bool agree_with(const Capabilities &capabilities) const;
	void impose(ridge_parameters &parameters) const;

private:
	struct Type {
		bool can_be_either = false;
		bool can_sense = false;
		bool is_sensing = false;
		Relaxed<LinkLayer> layer;
		Relaxed<bool> is_automatic;
		Relaxed<bool> has_link;
	};

	void on_port_event(PortNumber port, PortEvent event) override;

	device *log_;
	PortNumber count_ = 0;
	bool can_mix_ = false;
	std::array<Type, max_ports> ports_;
};

} // namespace ridge
