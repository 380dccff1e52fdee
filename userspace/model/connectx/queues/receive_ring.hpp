// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A QP's receive queue, which is a plain ring, or an SRQ, whose WQEs are linked by index.
#pragma once

#include "model/transport/recorded_queue.hpp"
#include "model/transport/traced_record.hpp"

namespace ridge::model::connectx {

class ReceiveRing final : public RecordedQueue {
public:
	ReceiveRing(Monitor &monitor, QueueName name, RingMemory memory, std::unique_ptr<QueueMemory> record);

	void check_is_empty();

private:
	std::optional<u16> load_counter() override;
	ReceiveRequest fetch(u16 counter) override;
	void follow_link();

	RingMemory memory_;
	TracedRecord record_;
	u16 next_linked_ = 0;
};

} // namespace ridge::model::connectx
