// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Typed commands. A command's type fixes what it is about, what goes in and what comes out:
//
//	TRY(firmware.run(command::Sw2HwCq{number}, context));
//	Undo live = firmware.on_release(command::Hw2SwCq{number});
#pragma once

#include "core/command/engine.hpp"
#include "ridge/hw/names.hpp"

namespace ridge::inline core {

struct Nothing {};
// A mailbox whose length varies.
using Bytes = std::span<const std::byte>;
// An output mailbox that the firmware needs and the driver does not read.
struct Ignored {};

// Input and Output are Nothing, an immediate u64, or the layout of a mailbox.
template <hw::Opcode Code, class Subject = Nothing, class In = Nothing, class Out = Nothing> struct Command {
	using Input = In;
	using Output = Out;

	Request request(const Input &input) const
	{
		Request request{.opcode = Code, .opcode_modifier = modifier};
		if constexpr (std::is_integral_v<decltype(raw(subject))>)
			request.input_modifier = raw(subject);
		else if constexpr (!std::is_same_v<Subject, Nothing>)
			request.input_modifier = subject.dwords[0].value();
		if constexpr (std::is_same_v<Input, u64>)
			request.immediate = input;
		request.has_output_mailbox = !std::is_same_v<Output, Nothing> && !std::is_same_v<Output, u64>;
		request.has_immediate_output = std::is_same_v<Output, u64>;
		return request;
	}

	Subject subject{};
	u8 modifier = 0;
};

template <class T> Bytes bytes_of(const T &value)
{
	if constexpr (std::is_same_v<T, Bytes>)
		return value;
	else if constexpr (std::is_same_v<T, Nothing> || std::is_same_v<T, u64>)
		return {};
	else
		return std::as_bytes(std::span{&value, 1});
}

class Firmware : public CommandEngine {
public:
	// Something that the card holds, and the command that takes it away. If that command fails, the card
	// is fenced, so the memory behind the thing can be freed in any case.
	using Undo = Lease<Firmware, Request>;

	using CommandEngine::CommandEngine;

	// For a command with no output.
	template <class C>
		requires std::is_empty_v<typename C::Output>
	Status run(const C &command, const typename C::Input &input = {})
	{
		TRY(execute(command.request(input), bytes_of(input)));
		return {};
	}

	template <class C>
		requires std::is_same_v<typename C::Output, u64>
	Result<u64> run(const C &command, const typename C::Input &input = {})
	{
		return execute(command.request(input), bytes_of(input));
	}

	// For a command that fills a mailbox. Mailboxes are large, so the caller says where it goes.
	template <class C>
	Status read(const C &command, typename C::Output &output, const typename C::Input &input = {})
	{
		TRY(execute(command.request(input), bytes_of(input),
			    std::as_writable_bytes(std::span{&output, 1})));
		return {};
	}

	template <class C> Undo on_release(const C &command, const typename C::Input &input = {})
	{
		return Undo{*this, command.request(input)};
	}

	template <class C> Undo try_on_release(const C &command, const typename C::Input &input = {})
	{
		Request request = command.request(input);
		request.is_courtesy = true;
		return Undo{*this, request};
	}

	// Runs `give`, and returns the means to run `take`.
	template <class Give, class Take>
	Result<Undo> hand_over(const Give &give, const typename Give::Input &input, const Take &take)
	{
		TRY(run(give, input));
		return on_release(take);
	}

private:
	friend Undo;
	void take_back(const Request &request)
	{
		if (!execute(request) && !request.is_courtesy)
			fence({"teardown refused", hw::name_of(request.opcode)});
	}
};

using Undo = Firmware::Undo;

} // namespace ridge::inline core
