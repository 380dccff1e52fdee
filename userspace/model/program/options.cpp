// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/program/options.hpp"

#include <charconv>
#include <stdexcept>

namespace ridge::model {

const char *const usage =
	"usage: ridge-model --card SOCKET:GUEST:NAME[,VARIANT...] [--card ...]\n"
	"                   [--topology switch|direct] [--hostile SEED] [--strict]\n"
	"                   [--control SOCKET:GUEST ...] [--fault REQUEST ...]\n"
	"                   [--trace FILE] [--capture FILE] [--counters FILE] [--gateway SOCKET ...]\n";

namespace {

template <class T> T parse_number(const std::string &text, const std::string &what)
{
	T value{};
	const char *const end = text.data() + text.size();
	const auto result = std::from_chars(text.data(), end, value);
	if (result.ec != std::errc{} || result.ptr != end)
		throw std::invalid_argument(what + " must be a whole number, not '" + text + "'");
	return value;
}

// Removes and returns what follows the last separator.
std::optional<std::string> cut_last(std::string &text, char separator)
{
	const std::size_t position = text.rfind(separator);
	if (position == std::string::npos)
		return std::nullopt;
	std::string last = text.substr(position + 1);
	text.resize(position);
	return last;
}

CardOption parse_card(const std::string &text)
{
	CardOption card{text, 0, {}};
	const auto name = cut_last(card.socket, ':');
	const auto guest = cut_last(card.socket, ':');
	if (!name || !guest || card.socket.empty())
		throw std::invalid_argument("--card takes SOCKET:GUEST:NAME, not '" + text + "'");

	card.guest = parse_number<unsigned>(*guest, "a card's guest");
	card.choice.name = *name;
	while (const auto variant = cut_last(card.choice.name, ','))
		card.choice.variants.insert(*variant);
	return card;
}

ControlOption parse_control(const std::string &text)
{
	ControlOption control{text, 0};
	const auto guest = cut_last(control.socket, ':');
	if (!guest || control.socket.empty())
		throw std::invalid_argument("--control takes SOCKET:GUEST, not '" + text + "'");
	control.guest = parse_number<unsigned>(*guest, "a control socket's guest");
	return control;
}

Topology parse_topology(const std::string &text)
{
	if (text != "switch" && text != "direct")
		throw std::invalid_argument("--topology takes switch or direct, not '" + text + "'");
	return text == "switch" ? Topology::switched : Topology::direct;
}

} // namespace

Options parse_options(std::span<const char *const> arguments)
{
	Options options;
	for (auto next = arguments.begin(); next != arguments.end();) {
		const std::string option = *next++;
		const auto value = [&]() -> std::string {
			if (next == arguments.end() || **next == '\0')
				throw std::invalid_argument(option + " needs a value");
			return *next++;
		};

		if (option == "--card")
			options.cards.push_back(parse_card(value()));
		else if (option == "--control")
			options.controls.push_back(parse_control(value()));
		else if (option == "--gateway")
			options.gateways.push_back(value());
		else if (option == "--fault")
			options.faults.push_back(value());
		else if (option == "--topology")
			options.topology = parse_topology(value());
		else if (option == "--hostile")
			options.hostile_seed = parse_number<u64>(value(), "the seed");
		else if (option == "--strict")
			options.strict = true;
		else if (option == "--trace")
			options.trace_path = value();
		else if (option == "--capture")
			options.capture_path = value();
		else if (option == "--counters")
			options.counters_path = value();
		else if (option == "--help")
			options.help = true;
		else
			throw std::invalid_argument("unknown option '" + option + "'; try --help");
	}
	if (options.cards.empty() && !options.help)
		throw std::invalid_argument("at least one --card is needed; try --help");
	if (!options.gateways.empty() && options.topology != Topology::switched)
		throw std::invalid_argument("--gateway needs the switch");
	return options;
}

} // namespace ridge::model
