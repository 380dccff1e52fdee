// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What every chip checks when a queue is made and when its doorbell rings.
#pragma once

#include "model/core/monitor.hpp"
#include "model/transport/work_queue.hpp"

namespace ridge::model {

// A queue's owner, as the log and the trace name it.
struct QueueName {
	QueueName(QpNumber qp) : kind("QP"), number(raw(qp)) {}
	QueueName(SrqNumber srq) : kind("SRQ"), number(raw(srq)), shared(true) {}

	const char *kind;
	u32 number;
	bool shared = false;
};

// Counters have 16 bits, and a WQE's size has 6.
inline bool is_possible(const RingShape &shape)
{
	constexpr unsigned max_log_entries = 15, min_log_stride = 4, max_log_stride = 10;
	return shape.log_entries <= max_log_entries && shape.log_stride >= min_log_stride &&
	       shape.log_stride <= max_log_stride;
}

// The stock providers let a program post in RESET.
inline void check_record_is_zero(Monitor &monitor, const QueueName &name, u32 counter)
{
	if (counter != 0)
		monitor.lapse(Rule::qp_cleanup, "%s %#x starts with %u in its doorbell record", name.kind,
			      name.number, counter);
}

// The queue that a doorbell is for, unless there is none of that type or it belongs to another page.
template <class Queue>
Queue *doorbell_target(Monitor &monitor, const QueueName &name, WorkQueue *named, UarIndex uar)
{
	auto *queue = dynamic_cast<Queue *>(named);
	if (!queue) {
		monitor.log("a doorbell names %s %#x, which has no such queue", name.kind, name.number);
		return nullptr;
	}
	if (queue->uar() == uar)
		return queue;
	monitor.broken(Rule::doorbell_page, "%s %#x belongs to UAR %u, and its doorbell came by UAR %u",
		       name.kind, name.number, raw(queue->uar()), raw(uar));
	return nullptr;
}

} // namespace ridge::model
