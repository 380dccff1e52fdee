// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// An adapter or a switch, as its management agents see it.
#pragma once

#include <deque>

#include "model/agents/port.hpp"
#include "model/agents/port_event.hpp"

namespace ridge::model {

class Node : public PortOwner {
public:
	Node(ib::NodeType type, NodeIdentity identity);

	// Null if there is no such port. Only a switch has a port 0, which holds its LID and keys.
	Port *port(u32 number);
	std::vector<Port *> external_ports();
	bool is_switch() const { return type_ == ib::NodeType::switch_node; }
	ib::NodeType type() const { return type_; }
	const NodeIdentity &identity() const { return identity_; }

	// Back to power-on, with every link off.
	void reset_management();
	// The reply of the subnet or the performance agent, or nothing if the MAD is discarded.
	std::optional<ib::Mad> answer(const ib::Mad &request, Port &arrival, bool check_mkey = true);

	// For the subnet agent: a Set changed a port, or the attribute is one that not every node has.
	virtual void port_changed(const PortEvent & /*event*/) {}
	virtual ib::MadStatus access_own_attribute(ib::Mad & /*mad*/)
	{
		return ib::MadStatus::unsupported_attribute;
	}

	std::string description;
	u64 system_image_guid = 0;

private:
	ib::NodeType type_;
	NodeIdentity identity_;
	std::deque<Port> ports_;
};

} // namespace ridge::model
