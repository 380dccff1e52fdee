// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What a card's variants say about its Ethernet side.
#pragma once

#include "model/ethernet/link.hpp"
#include "model/ethernet/module.hpp"
#include "model/firmware/card.hpp"
#include "model/firmware/card_choice.hpp"

namespace ridge::model::connectx {

struct Equipment {
	bool only_ethernet = false;
	std::array<bool, 2> senses_ethernet{}; // for each port
	ethernet::Module module = ethernet::Module::qsfp;
	ethernet::Speeds speeds = ethernet::speed::all;

	bool expects_ethernet() const { return only_ethernet || senses_ethernet[0] || senses_ethernet[1]; }
};

// Also adapts what the card says of itself.
Equipment equip_for_ethernet(CardSpec &spec, const Variants &variants);

} // namespace ridge::model::connectx
