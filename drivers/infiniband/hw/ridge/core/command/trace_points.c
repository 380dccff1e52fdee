// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Defines the tracepoints, and makes them callable from trace.cpp. */
#define CREATE_TRACE_POINTS
#include "core/command/trace_events.h"

/* clang-format off */

#define CALLABLE(name) \
	bool ridge_traces_##name(void) { return trace_ridge_##name##_enabled(); } \
	void ridge_trace_##name(const struct device *card, const char *text, const void *bytes, size_t size) \
	{ trace_ridge_##name(card, text, bytes, size); }

CALLABLE(command)
CALLABLE(answer)
CALLABLE(event)
