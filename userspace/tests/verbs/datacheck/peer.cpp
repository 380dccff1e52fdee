// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "peer.hpp"

#include <thread>
#include <utility>

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "support/verbs.hpp"

namespace ridge::test {

namespace {

void enable(int socket, int level, int option)
{
	const int on = 1;
	check_errno(setsockopt(socket, level, option, &on, sizeof(on)) == 0, "set a socket option");
}

} // namespace

Peer Peer::accept(u16 tcp_port)
{
	const Peer listener{socket(AF_INET, SOCK_STREAM, 0)};
	const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(tcp_port)};
	enable(listener.socket_, SOL_SOCKET, SO_REUSEADDR);
	check_errno(bind(listener.socket_, reinterpret_cast<const sockaddr *>(&address), sizeof(address)) ==
				    0 &&
			    listen(listener.socket_, 1) == 0,
		    "listen");
	Peer peer{::accept(listener.socket_, nullptr, nullptr)};
	enable(peer.socket_, IPPROTO_TCP, TCP_NODELAY);
	return peer;
}

Peer Peer::connect(const std::string &address, u16 tcp_port)
{
	sockaddr_in server{.sin_family = AF_INET, .sin_port = htons(tcp_port)};
	require(inet_pton(AF_INET, address.c_str(), &server.sin_addr) == 1,
		"'" + address + "' is not an IPv4 address");

	const auto deadline = std::chrono::steady_clock::now() + patience;
	for (;;) {
		Peer peer{socket(AF_INET, SOCK_STREAM, 0)};
		enable(peer.socket_, IPPROTO_TCP, TCP_NODELAY);
		if (::connect(peer.socket_, reinterpret_cast<const sockaddr *>(&server), sizeof(server)) == 0)
			return peer;
		check_errno(std::chrono::steady_clock::now() < deadline, "reach the server");
		std::this_thread::sleep_for(std::chrono::milliseconds{200});
	}
}

std::array<Peer, 2> Peer::pair()
{
	std::array<int, 2> ends{};
	check_errno(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "create a socket pair");
	return {Peer{ends[0]}, Peer{ends[1]}};
}

Peer::Peer(int socket) : socket_(socket)
{
	check_errno(socket >= 0, "open a socket");
}

Peer::Peer(Peer &&other) noexcept : socket_(std::exchange(other.socket_, -1)) {}

Peer::~Peer()
{
	if (socket_ >= 0)
		close(socket_);
}

void Peer::transfer(const void *ours, void *theirs, std::size_t size) const
{
	const auto all = static_cast<ssize_t>(size);
	require(send(socket_, ours, size, MSG_NOSIGNAL) == all && wait_readable(socket_, 2 * patience) &&
			recv(socket_, theirs, size, MSG_WAITALL) == all,
		"the other side has stopped");
}

} // namespace ridge::test
