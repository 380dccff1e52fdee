// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The performance management agent (PMA).
#pragma once

#include "model/agents/node.hpp"

namespace ridge::model {

// Serves a Get or a Set, and leaves the attribute in the MAD.
ib::MadStatus run_performance_agent(Node &node, ib::Mad &mad);

} // namespace ridge::model
