// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A doorbell record that appears in the trace whenever the card finds it changed.
#pragma once

#include "model/core/monitor.hpp"
#include "model/transport/work_queue.hpp"

namespace ridge::model {

class TracedRecord final : public QueueMemory {
public:
	struct Label {
		const char *queue;
		u32 number;
		u32 size;
	};

	TracedRecord(Monitor &monitor, Label label, std::unique_ptr<QueueMemory> memory)
		: monitor_(monitor), label_(label), memory_(std::move(memory))
	{
	}

	bool read(u64 offset, std::span<u8> into) override
	{
		const bool found = memory_->read(offset, into);
		if (monitor_.tracing())
			trace_change();
		return found;
	}

private:
	void trace_change()
	{
		std::vector<u8> record(label_.size);
		if (!memory_->read(0, record) || record == traced_)
			return;
		monitor_.trace("record")
			.text("queue", label_.queue)
			.number("number", label_.number)
			.bytes("data", record);
		traced_ = std::move(record);
	}

	Monitor &monitor_;
	Label label_;
	std::unique_ptr<QueueMemory> memory_;
	std::vector<u8> traced_;
};

} // namespace ridge::model
