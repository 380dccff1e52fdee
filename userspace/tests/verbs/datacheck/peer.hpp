// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The stream to the other side of the check, which runs the same program.
#pragma once

#include <array>
#include <string>

#include "ridge/hw/types.hpp"

namespace ridge::test {

class Peer {
public:
	static Peer accept(u16 tcp_port);
	// Tries until the server listens.
	static Peer connect(const std::string &address, u16 tcp_port);
	static std::array<Peer, 2> pair();

	explicit Peer(int socket);
	Peer(Peer &&other) noexcept;
	~Peer();

	// Both sides call it with the same type. It returns once the other has done so too.
	template <class T> T exchange(const T &ours)
	{
		T theirs;
		transfer(&ours, &theirs, sizeof(T));
		return theirs;
	}
	void meet() { exchange(u8{}); }

private:
	void transfer(const void *ours, void *theirs, std::size_t size) const;

	int socket_;
};

} // namespace ridge::test
