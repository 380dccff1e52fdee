// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The ConnectX cards, with the values that real ones report.
#pragma once

#include "model/firmware/card.hpp"
#include "model/firmware/card_choice.hpp"

namespace ridge::model::connectx {

std::unique_ptr<Card> make_connectx3(const Slot &slot, const Variants &variants);
std::unique_ptr<Card> make_connectx3_pro(const Slot &slot, const Variants &variants);
std::unique_ptr<Card> make_connectx2(const Slot &slot, const Variants &variants);

} // namespace ridge::model::connectx
