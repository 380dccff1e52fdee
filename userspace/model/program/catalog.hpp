// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Every card that the model offers.
#pragma once

#include "model/firmware/card.hpp"
#include "model/firmware/card_choice.hpp"

namespace ridge::model {

// Any card may have this variant, which is a fault of its slot.
inline constexpr const char *lost_msix_variant = "lost-msix";

// Throws std::invalid_argument, with the valid choices, for an unknown name or variant.
std::unique_ptr<Card> make_card(const Slot &slot, const CardChoice &choice);

} // namespace ridge::model
