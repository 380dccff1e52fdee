// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/faults/requests.hpp"

#include <algorithm>
#include <stdexcept>

namespace ridge::model {

namespace {

std::string report(const Counters &state, const std::vector<std::string> &keys)
{
	std::string text;
	const auto add = [&](const Counters::value_type &entry) {
		text.append(" ").append(entry.first).append("=").append(std::to_string(entry.second));
	};
	if (keys.empty())
		std::ranges::for_each(state, add);
	for (const std::string &key : keys) {
		if (!state.contains(key))
			throw std::invalid_argument("the state has no '" + key + "'");
		add(*state.find(key));
	}
	return text;
}

// The name goes into JSON as it is.
void mark(Monitor &monitor, const std::vector<std::string> &names)
{
	const auto is_plain = [](char letter) {
		return letter > ' ' && letter <= '~' && letter != '"' && letter != '\\';
	};
	if (names.size() != 1 || !std::ranges::all_of(names[0], is_plain))
		throw std::invalid_argument("mark takes one name, in ASCII without quotes or backslashes");
	monitor.trace("mark").text("name", names[0]);
}

} // namespace

std::string obey(Words request, Card &card, Monitor &monitor)
{
	const std::string verb = request.verb();
	if (verb == "state" || verb == "mark") {
		const std::vector<std::string> names = request.take_plain();
		request.finish();
		if (verb == "state")
			return report(card.state(), names);
		mark(monitor, names);
	} else if (verb == "clear") {
		request.finish();
		card.clear_faults();
	} else {
		card.add_fault(std::move(request));
	}
	return {};
}

} // namespace ridge::model
