// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/command/trace.hpp"

#include "ridge/hw/names.hpp"

// In trace_points.c.
extern "C" {
using Tracepoint = void(const device *card, const char *text, const void *bytes, std::size_t size);
Tracepoint ridge_trace_command, ridge_trace_answer, ridge_trace_event;
bool ridge_traces_command();
bool ridge_traces_answer();
}

namespace ridge::trace {
namespace {

constexpr std::size_t text_size = 96;

// Only lists of pages are longer than this.
void fire(Tracepoint &point, const device *card, const char *text, std::span<const std::byte> bytes)
{
	constexpr std::size_t most_bytes = 1024;
	point(card, text, bytes.empty() ? static_cast<const void *>(text) : bytes.data(),
	      min(bytes.size(), most_bytes));
}

} // namespace

void command(const device *card, const Request &request, std::span<const std::byte> mailbox)
{
	if (!ridge_traces_command())
		return;
	char text[text_size];
	snprintf(text, sizeof(text), "%s.%u subject=%#x immediate=%#llx", hw::name_of(request.opcode),
		 request.opcode_modifier, request.input_modifier, request.immediate);
	fire(ridge_trace_command, card, text, mailbox);
}

void answer(const device *card, const Request &request, const char *status, u64 immediate,
	    std::span<const std::byte> mailbox)
{
	if (!ridge_traces_answer())
		return;
	char text[text_size];
	snprintf(text, sizeof(text), "%s.%u subject=%#x immediate=%#llx (%s)", hw::name_of(request.opcode),
		 request.opcode_modifier, request.input_modifier, immediate, status);
	fire(ridge_trace_answer, card, text, mailbox);
}

void event(const device *card, const hw::Eqe &entry)
{
	char text[text_size];
	snprintf(text, sizeof(text), "type=%#x object=%#x", raw(entry.get(hw::Eqe::type)),
		 entry.get(hw::Eqe::object));
	fire(ridge_trace_event, card, text, std::as_bytes(std::span{&entry, 1}));
}

} // namespace ridge::trace
