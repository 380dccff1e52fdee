// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A receive queue to which software posts by advancing a 16-bit counter in a doorbell record.
#pragma once

#include <utility>

#include "model/transport/wqe_reader.hpp"

namespace ridge::model {

class RecordedQueue : public ReceiveQueue {
public:
	std::optional<ReceiveRequest> take() final
	{
		if (posted_ == taken_ && available() == 0)
			return std::nullopt;
		return fetch(taken_++);
	}

	// A counter that claims more than the queue may hold is ignored, and reported once.
	u32 available() final
	{
		const u16 claimed = load_counter().value_or(posted_) - taken_;
		if (claimed <= capacity_)
			posted_ = taken_ + claimed;
		else if (!std::exchange(reported_, true))
			monitor_.broken(Rule::receive_list, "%s %#x: %u receives are posted where %u fit",
					name_.kind, name_.number, claimed, capacity_);
		return static_cast<u16>(posted_ - taken_);
	}

protected:
	// The last WQE posted to an SRQ must have a free one to link to.
	RecordedQueue(Monitor &monitor, QueueName name, const RingShape &shape)
		: monitor_(monitor), name_(name), capacity_(shape.entries() - name.shared)
	{
	}

	virtual std::optional<u16> load_counter() = 0;
	virtual ReceiveRequest fetch(u16 counter) = 0;

	Monitor &monitor() const { return monitor_; }
	const QueueName &name() const { return name_; }

private:
	Monitor &monitor_;
	QueueName name_;
	u32 capacity_;
	u16 posted_ = 0;
	u16 taken_ = 0;
	bool reported_ = false;
};

} // namespace ridge::model
