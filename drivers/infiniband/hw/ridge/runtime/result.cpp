// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "runtime/result.hpp"

#include <cstdarg>

namespace ridge {

Error refuse(int error, const char *reason, ...)
{
	std::va_list arguments;
	va_start(arguments, reason);
	log_refusal(reason, &arguments);
	va_end(arguments);
	return Error{error};
}

Status require(bool condition, int error, const char *reason, ...)
{
	if (condition) [[likely]]
		return {};
	std::va_list arguments;
	va_start(arguments, reason);
	log_refusal(reason, &arguments);
	va_end(arguments);
	return Error{error};
}

} // namespace ridge
