// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A QP's receive queue, which is a plain ring, and an SRQ, whose WQEs are linked by index.
#pragma once

#include <memory>

#include "model/transport/posted_count.hpp"

namespace ridge::model::connectx {

// One ring in a buffer that it may share with another.
struct RingMemory {
	std::shared_ptr<QueueMemory> buffer;
	u64 start;
	RingShape shape;

	u64 offset_of(u32 counter) const { return start + shape.offset_of(counter); }
};

class ReceiveRing final : public ReceiveQueue {
public:
	enum class Order { ring, linked };

	ReceiveRing(Monitor &monitor, QueueName name, Order order, RingMemory memory,
		    std::unique_ptr<QueueMemory> record);

	std::optional<ReceiveRequest> take() override;
	u32 available() override;

private:
	ReceiveRequest take_linked();

	Monitor &monitor_;
	QueueName name_;
	Order order_;
	RingMemory memory_;
	std::unique_ptr<QueueMemory> record_;
	PostedCount count_;
	u32 next_linked_ = 0;
};

} // namespace ridge::model::connectx
