// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A Unix socket that listens, and leaves no file behind.
#pragma once

#include <string>

#include "model/core/descriptor.hpp"

namespace ridge::model {

class Listener {
public:
	// Throws std::system_error if it cannot listen at the path.
	explicit Listener(std::string path);
	Listener(const Listener &) = delete;
	Listener &operator=(const Listener &) = delete;
	~Listener() { unlink(path_.c_str()); }

	int descriptor() const { return socket_.get(); }
	// Empty if no client waits.
	Descriptor accept() const;

private:
	std::string path_;
	Descriptor socket_;
};

} // namespace ridge::model
