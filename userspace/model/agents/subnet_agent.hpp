// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The subnet management agent (SMA).
#pragma once

#include <algorithm>

#include "model/agents/node.hpp"

namespace ridge::model {

// Serves a Get or a Set, and leaves the attribute in the MAD. Gives nothing if the M_Key is refused.
std::optional<ib::MadStatus> run_subnet_agent(Node &node, Port &arrival, ib::Mad &mad, bool check_mkey);

inline bool is_set(const ib::Mad &mad)
{
	return mad.get(ib::Mad::method) == ib::Method::set;
}

// Serves a Get or a Set of one block of a table, whose last block may be short.
template <class Block>
ib::MadStatus access_block(ib::Mad &mad, std::span<typename Block::value_type> table, std::size_t index)
{
	Block block = mad.get(ib::Mad::data<Block>);
	if (index * block.size() >= table.size())
		return ib::MadStatus::invalid_value;

	table = table.subspan(index * block.size());
	table = table.first(std::min(table.size(), block.size()));
	if (is_set(mad))
		std::copy_n(block.begin(), table.size(), table.begin());
	block = {};
	std::ranges::copy(table, block.begin());
	mad.set(ib::Mad::data<Block>, block);
	return ib::MadStatus::ok;
}

} // namespace ridge::model
