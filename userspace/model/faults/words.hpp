// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One line of the control language: a verb, plain words, and settings of the form KEY=VALUE.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ridge/hw/types.hpp"

namespace ridge::model {

// Whatever is wrong throws std::invalid_argument, with a line for the user.
class Words {
public:
	explicit Words(const std::string &line);

	const std::string &verb() const { return verb_; }

	// Each of these takes its words away. A number is decimal, or hexadecimal after 0x.
	std::vector<std::string> take_plain();
	std::optional<std::string> take_text(const std::string &key);
	std::optional<u32> take_number(const std::string &key, u32 least = 0, u32 most = ~0U);
	u32 require_number(const std::string &key, u32 least = 0, u32 most = ~0U);
	bool take_flag(const std::string &key) { return take_number(key, 0, 1).value_or(0); }
	// Takes the setting only if it has this value.
	bool take_if(const std::string &key, const std::string &value);

	// Complains of any word that nobody took.
	void finish() const;

private:
	std::string verb_;
	std::vector<std::string> plain_;
	std::map<std::string, std::string> settings_;
};

} // namespace ridge::model
