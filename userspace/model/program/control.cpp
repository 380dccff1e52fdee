// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/program/control.hpp"

#include <stdexcept>
#include <sys/socket.h>

namespace ridge::model {

namespace {

constexpr std::size_t max_line = 4096;

} // namespace

ControlSocket::ControlSocket(std::string path, Handler handler)
	: listener_(std::move(path)), handler_(std::move(handler))
{
}

void ControlSocket::watch(std::vector<pollfd> &watched) const
{
	watched.push_back({listener_.descriptor(), POLLIN, 0});
	for (const Client &client : clients_)
		watched.push_back({client.socket.get(), POLLIN, 0});
}

void ControlSocket::serve()
{
	if (Descriptor socket = listener_.accept())
		clients_.push_back({std::move(socket), {}});
	clients_.remove_if([this](Client &client) { return !serve(client); });
}

// A guest cannot connect again, so a bad line or an unread answer costs no more than itself.
bool ControlSocket::serve(Client &client) const
{
	char data[max_line];
	const ssize_t received = recv(client.socket.get(), data, sizeof(data), MSG_DONTWAIT);
	if (received <= 0)
		return received < 0 && (errno == EAGAIN || errno == EINTR);

	for (const char letter : std::string_view(data, received)) {
		if (letter == '\n') {
			const std::string reply = answer(std::exchange(client.input, {})) + '\n';
			send(client.socket.get(), reply.data(), reply.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
		} else if (client.input.size() < max_line) {
			client.input += letter;
		}
	}
	return true;
}

// A first word that starts with # is repeated, so that clients who share a connection know their answers.
std::string ControlSocket::answer(std::string line) const
{
	const bool too_long = line.size() >= max_line;
	const std::string tag = line.starts_with('#') ? line.substr(0, line.find(' ') + 1) : "";
	try {
		if (too_long)
			throw std::invalid_argument("the request is too long");
		return tag + "ok" + handler_(line.erase(0, tag.size()));
	} catch (const std::invalid_argument &error) {
		return tag + "error " + error.what();
	}
}

} // namespace ridge::model
