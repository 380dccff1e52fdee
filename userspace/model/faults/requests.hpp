// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What the control language can ask of one card.
#pragma once

#include "model/faults/words.hpp"
#include "model/firmware/card.hpp"

namespace ridge::model {

// Takes a fault, `clear`, `mark` or `state`. Gives the answer's words, each after a space.
// Throws std::invalid_argument, and then nothing has changed.
std::string obey(Words request, Card &card, Monitor &monitor);

} // namespace ridge::model
