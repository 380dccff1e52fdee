// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Receive queues, shared or not: Tavor's are driven by doorbells, and Arbel's by a record.
#pragma once

#include "model/infinihost/queues/arbel_record.hpp"
#include "model/infinihost/queues/chain.hpp"
#include "model/transport/recorded_queue.hpp"

namespace ridge::model::infinihost {

using hw::infinihost::TavorReceiveDoorbell;

class TavorReceives final : public ReceiveQueue {
public:
	// An SRQ's WQEs all have one size. A QP's are sized by their links.
	TavorReceives(Monitor &monitor, QueueName name, UarIndex uar, std::shared_ptr<QueueMemory> buffer,
		      u32 shared_size = 0)
		: monitor_(monitor), name_(name), uar_(uar), buffer_(std::move(buffer)),
		  shared_size_(shared_size)
	{
	}

	UarIndex uar() const { return uar_; }
	void ring(const TavorReceiveDoorbell &doorbell);

	std::optional<ReceiveRequest> take() override;
	u32 available() override { return chain_.waiting(); }
	bool retire(Completion &completion) override { return chain_.retire_with_followers(completion); }

private:
	Monitor &monitor_;
	QueueName name_;
	UarIndex uar_;
	std::shared_ptr<QueueMemory> buffer_;
	u32 shared_size_;
	Chain chain_;
};

class ArbelReceives final : public RecordedQueue {
public:
	ArbelReceives(Monitor &monitor, QueueName name, RingMemory ring, std::unique_ptr<QueueMemory> record);

private:
	std::optional<u16> load_counter() override { return record_.counter(); }
	ReceiveRequest fetch(u16 counter) override;
	void follow_link(u16 counter);

	RingMemory ring_;
	ArbelRecord record_;
	u32 next_;
};

} // namespace ridge::model::infinihost
