// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/command.hpp"

#include <algorithm>
#include <cstdarg>

#include "ridge/hw/names.hpp"

namespace ridge::model {

namespace {

constexpr std::size_t watched_bytes = 256;

[[gnu::format(printf, 1, 0)]] std::string to_text(const char *format, std::va_list arguments)
{
	char text[200];
	std::vsnprintf(text, sizeof(text), format, arguments);
	return text;
}

BusAddress mailbox_at(u64 address, std::size_t size)
{
	if (size > hw::mailbox_size)
		refuse(Status::bad_parameter, "%zu bytes do not fit a mailbox", size);
	if (address == 0 || address % hw::mailbox_size != 0)
		refuse(Rule::command_lifetime, Status::bad_parameter, "no aligned mailbox at %#llx", address);
	return BusAddress{address};
}

} // namespace

void refuse(Status status, const char *format, ...)
{
	std::va_list arguments;
	va_start(arguments, format);
	std::string reason = to_text(format, arguments);
	va_end(arguments);
	throw Refusal{status, std::nullopt, std::move(reason)};
}

void refuse(Rule rule, Status status, const char *format, ...)
{
	std::va_list arguments;
	va_start(arguments, format);
	std::string reason = to_text(format, arguments);
	va_end(arguments);
	throw Refusal{status, rule, std::move(reason)};
}

void require_size(const char *what, u32 log_size, u32 log_max)
{
	if (log_size > log_max)
		refuse(Status::exceeds_limit, "%s of 2^%u entries", what, log_size);
}

void Command::watch_mailbox()
{
	watched_.resize(watched_bytes);
	if (!master_.peek(BusAddress{input()}, watched_))
		watched_.clear();
}

std::span<const u8> Command::read_mailbox(std::size_t size)
{
	const BusAddress address = mailbox_at(input(), size);
	mailbox_in_.resize(size);
	if (!master_.read(address, mailbox_in_, Rule::command_lifetime))
		refuse(Status::internal_error, "cannot read the input mailbox");

	const auto watched = std::span{watched_}.first(std::min(size, watched_.size()));
	if (!std::equal(watched.begin(), watched.end(), mailbox_in_.begin()))
		refuse(Rule::command_lifetime, Status::bad_parameter,
		       "the input mailbox changed before completion");
	return mailbox_in_;
}

void Command::write_mailbox(std::span<const u8> data)
{
	const BusAddress address = mailbox_at(registers_.get(hw::Hcr::output), data.size());
	if (!master_.write(address, data, Rule::command_lifetime))
		refuse(Status::internal_error, "cannot write the output mailbox");
	mailbox_out_.assign(data.begin(), data.end());
}

void Command::return_context(std::span<const u8> context)
{
	if (!(opcode_modifier() & hw::no_output_mailbox) && registers_.get(hw::Hcr::output) != 0)
		write_mailbox(context);
}

void Command::trace(Monitor &monitor, Status status) const
{
	monitor.trace("command")
		.text("name", hw::name_of(opcode()))
		.number("opcode", opcode())
		.number("opcode_modifier", opcode_modifier())
		.number("input", input())
		.number("input_modifier", modifier())
		.number("output", registers_.get(hw::Hcr::output))
		.number("token", token())
		.number("event", wants_event())
		.bytes("input_mailbox", mailbox_in_)
		.number("status", status)
		.number("result", output_)
		.bytes("output_mailbox", mailbox_out_);
}

} // namespace ridge::model
