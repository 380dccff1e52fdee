// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What an interface gives each of its queues.
#pragma once

#include "net/clock.hpp"
#include "net/counts.hpp"
#include "net/nic.hpp"

namespace ridge::net {

// One store, of a dword that the card may be reading.
inline void store(Be32 &dword, u32 value)
{
	reinterpret_cast<volatile u32 &>(dword) = Be32{value}.stored();
}

// Called in any context, when a queue moves no more frames and has to be replaced.
class StallListener {
public:
	virtual void on_stall() = 0;

protected:
	~StallListener() = default;
};

struct QueueParts {
	Nic &nic;
	PortNumber port;
	net_device &netdev;
	Clock &clock;
	StallListener &owner;
	std::span<ChannelCounts> counts;
	const Relaxed<bpf_prog *> &program;
	QueueSettings settings;
};

} // namespace ridge::net
