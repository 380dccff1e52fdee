/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The records of the conversation with the firmware. Documentation/module.md describes them. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ib_ridge

#if !defined(RIDGE_FIRMWARE_TRACE_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define RIDGE_FIRMWARE_TRACE_EVENTS_H

#include <linux/device.h>
#include <linux/tracepoint.h>

/* clang-format off */

DECLARE_EVENT_CLASS(ridge_message,
	TP_PROTO(const struct device *card, const char *text, const void *bytes, size_t size),
	TP_ARGS(card, text, bytes, size),
	TP_STRUCT__entry(__array(char, card, 16) __array(char, text, 96) __dynamic_array(u8, bytes, size)),
	TP_fast_assign(
		strscpy_pad(__entry->card, dev_name(card), sizeof(__entry->card));
		strscpy_pad(__entry->text, text, sizeof(__entry->text));
		memcpy(__get_dynamic_array(bytes), bytes, size);
	),
	TP_printk("%s %s %s", __entry->card, __entry->text,
		  __print_hex_str(__get_dynamic_array(bytes), __get_dynamic_array_len(bytes)))
);

#define RIDGE_MESSAGE(name) DEFINE_EVENT(ridge_message, name, \
	TP_PROTO(const struct device *card, const char *text, const void *bytes, size_t size), \
	TP_ARGS(card, text, bytes, size))

RIDGE_MESSAGE(ridge_command);
RIDGE_MESSAGE(ridge_answer);
RIDGE_MESSAGE(ridge_event);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH core/command
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace_events
#include <trace/define_trace.h>
