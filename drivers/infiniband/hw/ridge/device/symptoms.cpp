// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "device/symptoms.hpp"

namespace ridge {
namespace {

using hw::Eqe;

const char *in_words(hw::CableFault fault)
{
	switch (fault) {
	case hw::CableFault::bad:
		return "the cable is bad";
	case hw::CableFault::unsupported:
		return "the cable is not supported";
	}
	return "the cable has a fault of an unknown kind";
}

} // namespace

void Symptoms::on_event(const Eqe &event)
{
	if (event.get(Eqe::type) == hw::EventType::fatal_warning)
		on_warning(event);
	else
		on_cable_fault(event);
}

void Symptoms::on_port_event(PortNumber port, PortEvent event)
{
	if (event != PortEvent::active)
		return;
	cables_[0].store(nullptr);
	cables_[port].store(nullptr);
}

void Symptoms::on_warning(const Eqe &event)
{
	const bool overheats = event.get(Eqe::warning) == hw::Warning::overheating;
	if (overheats)
		overheated_celsius_.store(event.get(Eqe::temperature));
	if (!warnings_.allows())
		return;
	if (overheats)
		dev_err(log_,
			"the card overheats: %u degrees Celsius, with a limit of %u; check its cooling\n",
			event.get(Eqe::temperature), event.get(Eqe::temperature_limit));
	else
		dev_warn(log_, "the card gives a warning of unknown kind %#x\n",
			 raw(event.get(Eqe::warning)));
}

void Symptoms::on_cable_fault(const Eqe &event)
{
	const char *words = in_words(event.get(Eqe::cable_fault));
	const u32 port = event.get(Eqe::cable_port) <= max_ports ? event.get(Eqe::cable_port) : 0;
	cables_[port].store(words);
	if (!cable_faults_.allows())
		return;
	if (port != 0)
		dev_warn(log_, "port %u: %s\n", port, words);
	else
		dev_warn(log_, "%s\n", words);
}

void Symptoms::describe(devlink_fmsg &message) const
{
	constexpr std::array cable_keys{"cable", "port1_cable", "port2_cable"};
	if (const u32 celsius = overheated_celsius_.load())
		devlink_fmsg_u32_pair_put(&message, "overheated_celsius", celsius);
	for (std::size_t port = 0; port < cables_.size(); ++port)
		if (const char *words = cables_[port].load())
			devlink_fmsg_string_pair_put(&message, cable_keys[port], words);
}

} // namespace ridge
