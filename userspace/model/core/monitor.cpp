// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/core/monitor.hpp"

#include <cstdarg>

namespace ridge::model {

namespace {

constexpr u64 max_log_lines = 10000;
constexpr u64 max_lines_of_a_kind = 1000;

[[gnu::format(printf, 1, 0)]] std::string format_list(const char *format, std::va_list arguments)
{
	char message[256];
	std::vsnprintf(message, sizeof(message), format, arguments);
	return message;
}

} // namespace

std::string formatted(const char *format, ...)
{
	std::va_list arguments;
	va_start(arguments, format);
	std::string message = format_list(format, arguments);
	va_end(arguments);
	return message;
}

void Monitor::log(const char *format, ...)
{
	if (++lines_logged_ > max_log_lines)
		return;

	std::va_list arguments;
	va_start(arguments, format);
	print("", format_list(format, arguments));
	va_end(arguments);
}

void Monitor::broken(Rule rule, const char *format, ...)
{
	std::va_list arguments;
	va_start(arguments, format);
	report_breach(rule, format_list(format, arguments));
	va_end(arguments);
}

void Monitor::lapse(Rule rule, const char *format, ...)
{
	std::va_list arguments;
	va_start(arguments, format);
	const std::string message = format_list(format, arguments);
	va_end(arguments);

	const u64 lapses = ++counter("lapses");
	if (environment_.strict)
		report_breach(rule, message);
	else if (lapses <= max_lines_of_a_kind)
		print(formatted("lapse from rule %u: ", raw(rule)), message);
}

void Monitor::explain(QpNumber qp, const char *format, ...)
{
	if (++lines_explained_ > max_lines_of_a_kind)
		return;

	std::va_list arguments;
	va_start(arguments, format);
	print("WHY: ", formatted("QP %#x: ", raw(qp)) + format_list(format, arguments));
	va_end(arguments);
}

void Monitor::report_breach(Rule rule, const std::string &message)
{
	counter("broken_rules") += !excused_;
	if (excused_ ? ++lines_logged_ <= max_log_lines
		     : ++environment_.breaches[rule] <= max_lines_of_a_kind)
		print(formatted("%s %u: ", excused_ ? "excused from rule" : "BROKEN RULE", raw(rule)),
		      message);
}

void Monitor::print(const std::string &prefix, const std::string &message) const
{
	if (!environment_.log)
		return;

	const std::chrono::duration<double> time = scheduler().now();
	std::fprintf(environment_.log, "%s[%.3f] card %u (%s): %s\n", prefix.c_str(), time.count(), card_,
		     name_.c_str(), message.c_str());
}

} // namespace ridge::model
