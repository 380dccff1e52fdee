// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A port of the switch for a NIC that QEMU plays, through its `stream` network backend. On the socket each
// frame follows its length, a big-endian dword.
//
// Nothing here waits: QEMU does not read the socket while it waits for one of the model's cards.
#pragma once

#include <poll.h>

#include "model/core/listener.hpp"
#include "model/ethernet/network.hpp"

namespace ridge::model::ethernet {

class Gateway final : public LinkEnd {
public:
	// Throws std::system_error if it cannot listen at the path.
	Gateway(Scheduler &scheduler, Network &network, std::string path);

	// Call serve() when this is ready.
	pollfd watched() const;
	void serve();

private:
	void receive(const Frame &frame) override;
	bool read_frames();
	void flush();

	Network &network_;
	Listener listener_;
	Descriptor client_;
	std::vector<u8> input_;
	std::vector<u8> output_;
};

} // namespace ridge::model::ethernet
