// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/faults/fault.hpp"

#include <stdexcept>

#include "ridge/hw/names.hpp"

namespace ridge::model {

namespace {

using hw::EventType;
using Kind = Fault::Kind;

constexpr u32 max_burst = 1 << 16;

constexpr hw::Named<Kind> kinds[] = {
	{Kind::fail, "fail"},
	{Kind::hang, "hang"},
	{Kind::late, "late"},
	{Kind::corrupt, "corrupt"},
	{Kind::stale_token, "stale-token"},
	{Kind::stuck_go, "stuck-go"},
	{Kind::catastrophic, "catastrophic"},
	{Kind::eq_overflow, "eq-overflow"},
	{Kind::all_ones, "all-ones"},
	{Kind::reset_fails, "reset-fails"},
	{Kind::lose_msix, "lose-msix"},
	{Kind::lose_intx, "lose-intx"},
	{Kind::left_running, "left-running"},
	{Kind::slow_sends, "slow-sends"},
	{Kind::event, "event"},
	{Kind::garbage, "garbage"},
};

constexpr hw::Named<EventType> event_types[] = {
	{EventType::completion, "completion"},
	{EventType::path_migrated, "path_migrated"},
	{EventType::communication_established, "communication_established"},
	{EventType::send_queue_drained, "send_queue_drained"},
	{EventType::cq_error, "cq_error"},
	{EventType::qp_fatal, "qp_fatal"},
	{EventType::path_migration_failed, "path_migration_failed"},
	{EventType::card_fatal, "card_fatal"},
	{EventType::port_change, "port_change"},
	{EventType::command, "command"},
	{EventType::eq_overflow, "eq_overflow"},
	{EventType::qp_invalid_request, "qp_invalid_request"},
	{EventType::qp_access_error, "qp_access_error"},
	{EventType::srq_fatal, "srq_fatal"},
	{EventType::last_wqe_reached, "last_wqe_reached"},
	{EventType::srq_limit, "srq_limit"},
	{EventType::port_management, "port_management"},
};

template <class Code, std::size_t Count>
Code named(const hw::Named<Code> (&names)[Count], const std::string &name, const std::string &what)
{
	std::string known;
	for (const auto &entry : names) {
		if (entry.name == name)
			return entry.code;
		known.append(" ").append(entry.name);
	}
	throw std::invalid_argument("unknown " + what + " '" + name + "'; there are" + known);
}

EventType take_event_type(Words &words)
{
	const std::string text = words.take_text("type").value_or("");
	if (text.empty() || text[0] < '0' || text[0] > '9')
		return named(event_types, text, "event type");
	return static_cast<EventType>(
		Words{"event type=" + text}.require_number("type", 0, hw::Eqe::type.max));
}

std::optional<Trigger> take_trigger(Words &words, Kind kind)
{
	const auto command = words.take_text("on");
	const auto nth = words.take_number("nth", 1);
	const bool endless = words.take_if("times", "all");
	const auto times = words.take_number("times", 1);
	if (!command && !nth && !endless && !times && kind >= Kind::stuck_go)
		return std::nullopt;

	Trigger trigger{.to_skip = nth.value_or(1) - 1, .times = times.value_or(1)};
	if (endless)
		trigger.times.reset();
	if (command && *command != "any")
		trigger.opcode = named(hw::opcode_names, *command, "command");
	if (kind >= Kind::event && !words.take_if("when", "after"))
		trigger.before = words.take_if("when", "before");
	return trigger;
}

std::optional<EqNumber> take_eq(Words &words)
{
	const auto number = words.take_number("eq");
	return number ? std::optional{EqNumber{*number}} : std::nullopt;
}

} // namespace

Fault::Fault(Words words) : kind(named(kinds, words.verb(), "fault")), trigger(take_trigger(words, kind))
{
	read_settings(words);
	words.finish();
}

void Fault::read_settings(Words &words)
{
	switch (kind) {
	case Kind::fail:
		status = static_cast<hw::Status>(
			words.take_number("status", 1, hw::Hcr::status.max).value_or(raw(status)));
		break;
	case Kind::late:
	case Kind::slow_sends:
		duration = words.require_number("ms") * 1ms;
		break;
	case Kind::corrupt:
		offset = words.require_number("offset", 0, hw::mailbox_size - sizeof(u32));
		value = words.require_number("value");
		mask = words.take_number("mask").value_or(mask);
		break;
	case Kind::catastrophic:
		alive = words.take_flag("alive");
		break;
	case Kind::eq_overflow:
		eq = take_eq(words);
		break;
	case Kind::all_ones:
		bars_only = words.take_flag("bars");
		if (const auto milliseconds = bars_only ? std::nullopt : words.take_number("ms"))
			duration = *milliseconds * 1ms;
		break;
	case Kind::event:
		type = take_event_type(words);
		number = words.take_number("number", 0, hw::Eqe::object.max);
		subtype = words.take_number("subtype", 0, hw::Eqe::port_change.max);
		read_delivery(words);
		break;
	case Kind::garbage:
		seed = words.take_number("seed").value_or(seed);
		read_delivery(words);
		break;
	default:
		break;
	}
}

void Fault::read_delivery(Words &words)
{
	eq = take_eq(words);
	count = words.take_number("count", 1, max_burst).value_or(count);
	quiet = words.take_flag("quiet");
}

} // namespace ridge::model
