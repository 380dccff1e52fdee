// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Finds out why a request got no answer. A card cannot know, but the model sees both ends.
#pragma once

#include "model/transport/queue_pair.hpp"

namespace ridge::model {

// For a QP whose retries have run out. `request` is the oldest packet that has no answer.
void explain_silence(const QueuePair &sender, const Packet &request);
// The part of that which lies with the QP that the request names.
std::string why_silent(const QueuePair &receiver, const Port &arrival, const Packet &request,
		       QpNumber sender);

} // namespace ridge::model
