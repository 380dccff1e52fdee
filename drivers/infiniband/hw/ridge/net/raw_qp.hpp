// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The kind of QP that moves Ethernet frames. One either sends, or receives, or spreads frames over others.
#pragma once

#include "net/parts.hpp"
#include "ridge/hw/connectx/doorbell.hpp"

namespace ridge::net {

struct RawQpSpec {
	QpNumber number; // One that the user has set aside.
	CqNumber cq;
	UarIndex uar;
	// One of these three.
	u32 send_depth;
	u32 receive_depth, receive_stride;
	const eth::RssContext *rss;
};

class RawQp final : EventListener, Pinned {
public:
	// A QP that receives still has a send queue of one block, which comes first in its buffer.
	static constexpr u32 receive_offset = cx::wqe_block_size;

	explicit RawQp(const QueueParts &parts) : parts_(parts) {}

	// Between these two the user sets the buffer up.
	Status prepare(std::size_t bytes);
	Status start(const RawQpSpec &spec);
	// On return the card touches none of the frames that the QP was given (rule 54).
	void stop();

	QpNumber number() const { return *entry_; }
	PagedBuffer::View buffer() const { return ring_.view(); }
	cx::ReceiveRecord &record() const { return *static_cast<cx::ReceiveRecord *>(record_.cpu); }

private:
	void describe(const RawQpSpec &spec, hw::QpContext &context) const;
	void on_event(const hw::Eqe &event) override;

	const QueueParts &parts_;
	Ring ring_;
	Record record_;
	ObjectTable<QpNumber>::Entry entry_;
	EventRouter::Quarantine quarantine_;
	Undo live_;
	EventRouter::Subscription subscription_;
};

} // namespace ridge::net
