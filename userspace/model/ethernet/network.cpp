// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/ethernet/network.hpp"

#include <algorithm>
#include <utility>

namespace ridge::model::ethernet {

void Network::cable_to_switch()
{
	for (const auto &ports : std::exchange(cards_, {}))
		for (LinkEnd *port : ports)
			switch_.plug_in(*port);
}

void Network::cable_in_pairs()
{
	const auto cards = std::exchange(cards_, {});
	for (std::size_t i = 0; i + 1 < cards.size(); i += 2)
		for (std::size_t port = 0; port < std::min(cards[i].size(), cards[i + 1].size()); ++port)
			cards[i][port]->connect(*cards[i + 1][port]);
	if (cards.size() % 2 == 1 && cards.back().size() >= 2)
		cards.back()[0]->connect(*cards.back()[1]);
}

void Network::report(const Frame &frame) const
{
	if (observer_)
		observer_(frame);
}

} // namespace ridge::model::ethernet
