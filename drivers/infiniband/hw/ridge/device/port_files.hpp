// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The PCI function's files mlx4_port1 and mlx4_port2, which show and set a port's type as mlx4_core's do.
#pragma once

#include "core/capabilities.hpp"

namespace ridge {

// Removing them waits for a write that has begun.
class PortFiles {
public:
	static Result<PortFiles> add(device &function, PortNumber ports);

private:
	template <PortNumber Port> static void remove(device *function);

	Handle<device, remove<1>> first_;
	Handle<device, remove<2>> second_;
};

} // namespace ridge
