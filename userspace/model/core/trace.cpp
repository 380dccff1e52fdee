// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/core/trace.hpp"

namespace ridge::model {

TraceLine::TraceLine(std::FILE *file, unsigned card, std::string_view kind) : file_(file)
{
	number("card", card).text("kind", kind);
}

TraceLine::~TraceLine()
{
	if (file_)
		std::fprintf(file_, "{%s}\n", line_.c_str());
}

TraceLine &TraceLine::text(std::string_view key, std::string_view value)
{
	return file_ ? member(key, std::string{'"'}.append(value) + '"') : *this;
}

TraceLine &TraceLine::bytes(std::string_view key, std::span<const u8> data)
{
	if (!file_)
		return *this;

	constexpr std::string_view digits = "0123456789abcdef";
	std::string hex;
	for (const u8 byte : data)
		hex.append({digits[byte / 16], digits[byte % 16]});
	return text(key, hex);
}

TraceLine &TraceLine::member(std::string_view key, std::string_view json)
{
	line_.append(line_.empty() ? "\"" : ", \"").append(key).append("\": ").append(json);
	return *this;
}

} // namespace ridge::model
