// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The filters of `ethtool -N`, each of which sends a flow to one receive queue or drops it. They are kept
// here, so they outlive the queues and a reset of the card.
#pragma once

#include "net/queues.hpp"

namespace ridge::net {

// What rules are made for, while a port is open under device-managed steering.
struct RuleTarget {
	Nic &nic;
	PortNumber port;
	Mac own;
	const Queues &queues;
};

// Its user serialises the calls.
class Ntuples : Pinned {
public:
	static constexpr u32 capacity = 256;

	// A failure leaves a filter that was at that location as it was.
	Status insert(const ethtool_rx_flow_spec &spec, const RuleTarget *target);
	Status remove(u32 location);
	// Answers the queries that are about filters.
	Status answer(ethtool_rxnfc &query, u32 *locations);
	// How many receive queues they need.
	u32 queues_in_use();

	// On return no rule names other queues than these. After a failure the call can be repeated.
	Status aim(const RuleTarget &target);
	void withdraw();

private:
	struct Filter {
		ethtool_rx_flow_spec spec;
		Rule rule;
		QpNumber qp;
		Mac own;
	};

	static Status aim(Filter &filter, const RuleTarget &target);
	template <class Action> void each(Action action);

	OwningTable<Filter> filters_; // By location.
};

} // namespace ridge::net
