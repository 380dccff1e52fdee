// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Cuts one client's byte stream into messages, and sends the replies.
#pragma once

#include "model/vfio/device.hpp"

namespace ridge::model::vfio {

class Connection {
public:
	Connection(Monitor &monitor, Device &device, Descriptor socket);
	Connection(const Connection &) = delete;
	Connection &operator=(const Connection &) = delete;
	~Connection() { device_.disconnect(); }

	int descriptor() const { return socket_.get(); }

	// Serves what has arrived, without waiting for more. False once the client has gone or talks
	// nonsense.
	bool serve();

private:
	bool receive();
	bool answer(Header header, Message message);

	Monitor &monitor_;
	Device &device_;
	Descriptor socket_;
	std::vector<u8> input_;
	std::size_t filled_ = 0;
	// A read ends with the data that carried descriptors, so they belong to the message with its last
	// byte.
	std::vector<Descriptor> descriptors_;
	std::size_t descriptors_end_ = 0;
	std::vector<u8> reply_;
};

} // namespace ridge::model::vfio
