// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One line of the conversation, as a JSON object:
//
//	monitor.trace("wqe").number("qp", qpn).bytes("data", wqe);
//
// The line is written when the temporary dies. Without --trace nothing is formatted.
#pragma once

#include <cstdio>
#include <span>
#include <string>
#include <string_view>

#include "ridge/hw/types.hpp"

namespace ridge::model {

class TraceLine {
public:
	TraceLine(std::FILE *file, unsigned card, std::string_view kind);
	TraceLine(const TraceLine &) = delete;
	TraceLine &operator=(const TraceLine &) = delete;
	~TraceLine();

	template <class T> TraceLine &number(std::string_view key, T value)
	{
		return file_ ? member(key, std::to_string(static_cast<u64>(value))) : *this;
	}
	// The text is the model's own, and needs no escaping.
	TraceLine &text(std::string_view key, std::string_view value);
	TraceLine &bytes(std::string_view key, std::span<const u8> data);

private:
	TraceLine &member(std::string_view key, std::string_view json);

	std::FILE *file_;
	std::string line_;
};

} // namespace ridge::model
