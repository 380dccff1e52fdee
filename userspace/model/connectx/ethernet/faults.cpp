// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What a test can do to an Ethernet port, and see of it. Documentation/ethernet-lab.md has each request.
#include <algorithm>
#include <stdexcept>
#include <utility>

#include "model/connectx/ethernet/nic.hpp"
#include "model/connectx/ethernet/raw_qp.hpp"

namespace ridge::model::connectx {

bool Nic::take_fault(Words &request)
{
	const std::string verb = request.verb();
	const bool counts_frames = verb == "damage" || verb == "runt" || verb == "ring-full";
	if (!counts_frames && verb != "unplug" && verb != "stall-sends" && verb != "controller")
		return false;

	const auto chosen = request.take_number("port", 1, ports_.size());
	const u32 frames = counts_frames ? request.take_number("frames", 1).value_or(1) : 0;
	const bool leave = verb == "controller" && request.take_flag("leave");
	request.finish();
	const auto is_chosen = [&](u8 number) { return chosen.value_or(number) == number; };
	if (verb == "controller" && std::ranges::none_of(ports_, [&](const EthernetPort &each) {
		    return is_chosen(each.number()) && each.is_ethernet();
	    }))
		throw std::invalid_argument("a controller needs a port that the driver has made Ethernet");

	++card_.monitor.counter("faults_fired");
	for (EthernetPort &each : ports_) {
		if (!is_chosen(each.number()))
			continue;
		if (verb == "damage") {
			each.faults.frames_to_damage = frames;
		} else if (verb == "runt") {
			each.faults.frames_to_cut = frames;
		} else if (verb == "ring-full") {
			each.faults.frames_to_starve = frames;
		} else if (verb == "unplug") {
			each.faults.unplugged = true;
			each.update_link();
		} else if (verb == "controller" && each.is_ethernet()) {
			ask_for_controller(each, leave);
		}
	}
	for (const auto &[number, qp] : qps_)
		if (verb == "stall-sends" && is_chosen(qp->attributes().path.port))
			qp->stall(true);
	return true;
}

void Nic::clear_faults()
{
	for (EthernetPort &each : ports_)
		if (std::exchange(each.faults, {}).unplugged)
			each.update_link();
	for (const auto &[number, qp] : qps_)
		qp->stall(false);
}

void Nic::add_state(Counters &state)
{
	state["flow_rules"] = steering_ ? steering_->rule_count() : 0;
	state["bonded_cable"] = roce_.merges_ports() ? roce_.cable_of(1).number() : 0;
	for (const EthernetPort &each : ports_) {
		using Class = eth::ClassSchedule;
		const auto count = [](const auto &table, auto is_counted) {
			return std::ranges::count_if(table, is_counted);
		};
		state["pausing_ports"] += each.settings.pauses;
		state["paused_priorities"] |= each.settings.paused_priorities;
		state["shared_classes"] += count(each.settings.classes, [](const Class &one) {
			return one.get(Class::group) == Class::shared_group;
		});
		state["limited_classes"] += count(each.settings.classes, [](const Class &one) {
			return one.get(Class::unit) == Class::in_100_megabits ||
			       one.get(Class::limit) % Class::highest_limit != 0;
		});
		state["roce_gids"] += count(each.settings.gids, [](const auto &one) {
			return one.get(eth::TypedGid::gid) != Gid{};
		});
		state["roce_vlans"] += count(each.settings.vlans,
					     [](const auto &one) { return one.get(eth::VlanEntry::valid); });
		state["ethernet_links"] += each.speed() != 0;
		state["blinking_ports"] += each.settings.blinking;
		state["waking_ports"] += (each.wake_on_lan & eth::WakeOnLan::enabled) != 0;
	}
}

} // namespace ridge::model::connectx
