// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/core/monitor.hpp"

namespace ridge::model {

namespace {
constexpr u64 max_log_lines = 10000;
constexpr u64 max_lines_per_rule = 1000;
} // namespace

void Monitor::log(const char *format, ...)
{
	if (++lines_logged_ > max_log_lines)
		return;

	std::va_list arguments;
	va_start(arguments, format);
	print("", format, arguments);
	va_end(arguments);
}

void Monitor::broken(Rule rule, const char *format, ...)
{
	if (excused_ ? ++lines_logged_ > max_log_lines : ++environment_.breaches[rule] > max_lines_per_rule)
		return;

	std::va_list arguments;
	va_start(arguments, format);
	print((excused_ ? "excused from rule " : "BROKEN RULE ") + std::to_string(raw(rule)) + ": ", format,
	      arguments);
	va_end(arguments);
}

void Monitor::print(const std::string &prefix, const char *format, std::va_list arguments) const
{
	if (!environment_.log)
		return;

	char message[256];
	std::vsnprintf(message, sizeof(message), format, arguments);
	const std::chrono::duration<double> time = scheduler().now();
	std::fprintf(environment_.log, "%s[%.3f] card %u (%s): %s\n", prefix.c_str(), time.count(), card_,
		     name_.c_str(), message);
}

} // namespace ridge::model
