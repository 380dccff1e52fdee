// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/vfio/server.hpp"

namespace ridge::model::vfio {

Server::Server(Monitor &monitor, Guest &guest, pci::Function &function, std::string path)
	: monitor_(monitor), device_(guest, function), listener_(std::move(path))
{
}

void Server::serve()
{
	if (connection_) {
		if (!connection_->serve())
			connection_.reset();
	} else if (Descriptor client = listener_.accept()) {
		connection_.emplace(monitor_, device_, std::move(client));
	}
}

} // namespace ridge::model::vfio
