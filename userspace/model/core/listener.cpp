// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/core/listener.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <system_error>

namespace ridge::model {

Listener::Listener(std::string path)
	: path_(std::move(path)), socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0))
{
	sockaddr_un address = {};
	address.sun_family = AF_UNIX;
	if (path_.size() >= sizeof(address.sun_path))
		throw std::system_error(ENAMETOOLONG, std::generic_category(), "cannot listen at " + path_);
	path_.copy(address.sun_path, path_.size());

	if (!socket_ || bind(socket_.get(), reinterpret_cast<sockaddr *>(&address), sizeof(address)) != 0 ||
	    listen(socket_.get(), SOMAXCONN) != 0)
		throw std::system_error(errno, std::generic_category(), "cannot listen at " + path_);
}

Descriptor Listener::accept() const
{
	return Descriptor{accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
}

} // namespace ridge::model
