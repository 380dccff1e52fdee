// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A socket that takes requests of one line, and answers each with a line.
#pragma once

#include <functional>
#include <list>
#include <poll.h>

#include "model/core/listener.hpp"

namespace ridge::model {

class ControlSocket {
public:
	// Gives what follows "ok", or throws std::invalid_argument.
	using Handler = std::function<std::string(const std::string &request)>;

	// Throws std::system_error if it cannot listen at the path.
	ControlSocket(std::string path, Handler handler);

	// Call serve() when one of these is readable. It never waits.
	void watch(std::vector<pollfd> &watched) const;
	void serve();

private:
	struct Client {
		Descriptor socket;
		std::string input;
	};

	bool serve(Client &client) const;
	std::string answer(std::string line) const;

	Listener listener_;
	Handler handler_;
	std::list<Client> clients_;
};

} // namespace ridge::model
