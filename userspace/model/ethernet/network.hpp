// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The Ethernet cables of every card, and the switch. They lie beside the InfiniBand ones, and a port uses
// whichever suits the type that its driver gives it.
#pragma once

#include "model/ethernet/switch.hpp"

namespace ridge::model::ethernet {

class Network {
public:
	explicit Network(Scheduler &scheduler) : switch_(scheduler) {}

	// A card adds its ports as it is built, and they must last until the cables are laid.
	void add_card(std::vector<LinkEnd *> ports) { cards_.push_back(std::move(ports)); }
	// One of these is called once, after the last card is built.
	void cable_to_switch();
	void cable_in_pairs();

	// For a station that is not the model's.
	void plug_into_switch(LinkEnd &end)
	{
		switch_.plug_in(end);
		has_strangers_ = true;
	}
	bool has_strangers() const { return has_strangers_; }

	// Whoever makes a frame reports it, so that a capture holds it once, however far it goes.
	using Observer = std::function<void(const Frame &)>;
	void observe(Observer observer) { observer_ = std::move(observer); }
	void report(const Frame &frame) const;

private:
	Switch switch_;
	std::vector<std::vector<LinkEnd *>> cards_;
	Observer observer_;
	bool has_strangers_ = false;
};

} // namespace ridge::model::ethernet
