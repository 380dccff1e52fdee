// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Settings make a card play a particular one. Each follows the card's name as a variant does: `ports=1`.
#pragma once

#include "model/firmware/card.hpp"
#include "model/firmware/card_choice.hpp"

namespace ridge::model {

inline bool is_setting(const std::string &variant)
{
	return variant.find('=') != std::string::npos;
}

// Throws std::invalid_argument, with a line for the user, for one that the model cannot play.
void apply_settings(CardSpec &spec, const Variants &variants);

} // namespace ridge::model
