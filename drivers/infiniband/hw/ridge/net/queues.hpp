// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One generation of an interface's queues. It is complete and polling before any frame is steered to it, so
// it can be built beside the generation that it replaces.
#pragma once

#include "net/channel.hpp"

namespace ridge::net {

class Queues : Pinned {
public:
	explicit Queues(const QueueParts &parts) : parts_(parts), spreader_(parts_) {}
	~Queues();
	Status start(const Coalescing &coalescing);

	// Where the port's frames are to be steered.
	QpNumber entrance() const;
	QpNumber receiver(u32 index) const;
	u32 receivers() const { return parts_.settings.receive_queues; }
	// Null beyond the last.
	SendQueue *sender(u32 index) const
	{
		return index < parts_.settings.send_queues ? channels_[index]->sender() : nullptr;
	}
	SendQueue &sender_near(u32 index) const { return *sender(index % parts_.settings.send_queues); }

	Status moderate(const Coalescing &coalescing);

	// The stack's queues are this generation's from the first call to the second, and stopped outside.
	void take_charge();
	void step_down();

private:
	// The doorbell page of several send queues, each of which has one of its BlueFlame registers.
	struct SendPage {
		DoorbellPage page;
		Mmio doorbells;
		Mmio blueflames;
	};

	QpNumber qp_at(u32 offset) const { return QpNumber{numbers_->first + offset}; }
	Status map(SendPage &page) const;
	SendRegisters registers_for(u32 index);
	Status spread();

	const QueueParts parts_;
	NumberPool::Range numbers_;
	std::array<SendPage, max_queues> pages_;
	std::array<Box<Channel>, max_queues> channels_;
	u32 channel_count_ = 0;
	RawQp spreader_;
};

} // namespace ridge::net
