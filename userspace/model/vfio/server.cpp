// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/vfio/server.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <system_error>

namespace ridge::model::vfio {

namespace {

Descriptor listen_at(const std::string &path)
{
	sockaddr_un address = {};
	address.sun_family = AF_UNIX;
	if (path.size() >= sizeof(address.sun_path))
		throw std::system_error(ENAMETOOLONG, std::generic_category(), "cannot listen at " + path);
	path.copy(address.sun_path, path.size());

	Descriptor listener{socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
	if (!listener || bind(listener.get(), reinterpret_cast<sockaddr *>(&address), sizeof(address)) != 0 ||
	    listen(listener.get(), 1) != 0)
		throw std::system_error(errno, std::generic_category(), "cannot listen at " + path);
	return listener;
}

} // namespace

Server::Server(Monitor &monitor, Guest &guest, pci::Function &function, std::string path)
	: monitor_(monitor), device_(guest, function), path_(std::move(path)), listener_(listen_at(path_))
{
}

Server::~Server()
{
	unlink(path_.c_str());
}

void Server::serve()
{
	if (connection_) {
		if (!connection_->serve())
			connection_.reset();
	} else if (Descriptor client{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
		connection_.emplace(monitor_, device_, std::move(client));
	}
}

} // namespace ridge::model::vfio
