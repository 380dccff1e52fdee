// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/faults/words.hpp"

#include <charconv>
#include <sstream>
#include <stdexcept>
#include <utility>

namespace ridge::model {

Words::Words(const std::string &line)
{
	std::istringstream stream{line};
	if (!(stream >> verb_))
		throw std::invalid_argument("the request is empty");

	for (std::string word; stream >> word;) {
		const std::size_t equals = word.find('=');
		if (equals == std::string::npos)
			plain_.push_back(word);
		else if (!settings_.emplace(word.substr(0, equals), word.substr(equals + 1)).second)
			throw std::invalid_argument(word.substr(0, equals) + " is given twice");
	}
}

std::vector<std::string> Words::take_plain()
{
	return std::exchange(plain_, {});
}

std::optional<std::string> Words::take_text(const std::string &key)
{
	const auto setting = settings_.extract(key);
	return setting ? std::optional{setting.mapped()} : std::nullopt;
}

std::optional<u32> Words::take_number(const std::string &key, u32 least, u32 most)
{
	const auto text = take_text(key);
	if (!text)
		return std::nullopt;

	const bool hexadecimal = text->starts_with("0x");
	const char *const end = text->data() + text->size();
	u32 value = 0;
	const auto result =
		std::from_chars(text->data() + (hexadecimal ? 2 : 0), end, value, hexadecimal ? 16 : 10);
	if (result.ec != std::errc{} || result.ptr != end || value < least || value > most)
		throw std::invalid_argument(key + " takes a number from " + std::to_string(least) + " to " +
					    std::to_string(most) + ", not '" + *text + "'");
	return value;
}

u32 Words::require_number(const std::string &key, u32 least, u32 most)
{
	if (const auto value = take_number(key, least, most))
		return *value;
	throw std::invalid_argument(verb_ + " needs " + key + "=N");
}

bool Words::take_if(const std::string &key, const std::string &value)
{
	const auto setting = settings_.find(key);
	return setting != settings_.end() && setting->second == value && settings_.erase(key);
}

void Words::finish() const
{
	if (!plain_.empty())
		throw std::invalid_argument(verb_ + " does not take '" + plain_.front() + "'");
	if (!settings_.empty())
		throw std::invalid_argument(verb_ + " does not take '" + settings_.begin()->first + "=" +
					    settings_.begin()->second + "'");
}

} // namespace ridge::model
