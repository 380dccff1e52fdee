// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One card's socket. It serves one client at a time, and the card is reset when that client goes.
#pragma once

#include "model/core/listener.hpp"
#include "model/vfio/connection.hpp"

namespace ridge::model::vfio {

class Server {
public:
	// Throws std::system_error if it cannot listen at the path.
	Server(Monitor &monitor, Guest &guest, pci::Function &function, std::string path);

	// Call serve() when this is readable.
	int descriptor() const { return connection_ ? connection_->descriptor() : listener_.descriptor(); }
	void serve();

private:
	Monitor &monitor_;
	Device device_;
	Listener listener_;
	std::optional<Connection> connection_;
};

} // namespace ridge::model::vfio
