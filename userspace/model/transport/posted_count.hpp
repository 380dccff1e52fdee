// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// How far software has filled a receive ring, by the 16-bit counter in its doorbell record.
#pragma once

#include <utility>

#include "model/transport/wqe_reader.hpp"

namespace ridge::model {

class PostedCount {
public:
	PostedCount(Monitor &monitor, QueueName queue, u32 capacity)
		: monitor_(monitor), queue_(queue), capacity_(capacity)
	{
	}

	u16 taken() const { return taken_; }
	u32 waiting() const { return static_cast<u16>(posted_ - taken_); }
	void take() { ++taken_; }

	// A counter that claims more than the ring may hold is ignored, and reported once.
	void update(u16 counter)
	{
		const u16 claimed = counter - taken_;
		if (claimed <= capacity_)
			posted_ = counter;
		else if (!std::exchange(reported_, true))
			monitor_.broken(Rule::receive_list, "%s %#x: %u receives are posted where %u fit",
					queue_.kind, queue_.number, claimed, capacity_);
	}

private:
	Monitor &monitor_;
	QueueName queue_;
	u32 capacity_;
	u16 posted_ = 0;
	u16 taken_ = 0;
	bool reported_ = false;
};

} // namespace ridge::model
