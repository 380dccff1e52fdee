// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The InfiniHost cards, with the values that real ones report.
#pragma once

#include "model/firmware/card.hpp"
#include "model/firmware/card_choice.hpp"

namespace ridge::model::infinihost {

std::unique_ptr<Card> make_sinai(const Slot &slot, const Variants &variants);
std::unique_ptr<Card> make_arbel(const Slot &slot, const Variants &variants);
std::unique_ptr<Card> make_arbel_compat(const Slot &slot, const Variants &variants);
std::unique_ptr<Card> make_tavor(const Slot &slot, const Variants &variants);

} // namespace ridge::model::infinihost
