// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The variants that give any card a slower or narrower link, or smaller port tables.
#pragma once

#include "model/agents/identity.hpp"
#include "model/firmware/card_choice.hpp"
#include "ridge/hw/ib/subnet.hpp"

namespace ridge::model {

// Of several speeds, the slowest counts.
inline void apply_port_variants(NodeIdentity &node, const Variants &variants)
{
	const auto limit_to = [&](const char *variant, LinkSpeed speed) {
		if (variants.contains(variant))
			node.speed = std::min(node.speed, speed);
	};
	limit_to("fdr10", LinkSpeed::qdr);
	limit_to("qdr", LinkSpeed::qdr);
	limit_to("ddr", LinkSpeed::ddr);
	limit_to("sdr", LinkSpeed::sdr);
	node.fdr10 = variants.contains("fdr10") && !variants.contains("qdr");
	node.one_lane = variants.contains("1x");
	if (variants.contains("short-port-tables"))
		node.pkeys = node.guids = 2;
	if (node.speed != LinkSpeed::fdr)
		node.capability_mask &= ~hw::ib::port_capability::extended_speeds;
}

} // namespace ridge::model
