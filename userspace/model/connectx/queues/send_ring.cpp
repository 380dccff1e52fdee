// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/connectx/queues/send_ring.hpp"

#include "ridge/hw/connectx/cqe.hpp"

namespace ridge::model::connectx {
namespace {

// A hostile card keeps reading the ring for a while after each doorbell.
constexpr unsigned eager_polls = 16;
constexpr Duration longest_eager_pause = 400us;
constexpr u32 odds_of_early_start = 4;
constexpr u32 odds_of_discarded_copy = 4;

} // namespace

SendRing::SendRing(Adapter &adapter, const SendContext &context, RingMemory memory, UarIndex uar,
		   bool prefetch)
	: DoorbellQueue(uar), adapter_(adapter), context_(context), memory_(std::move(memory)),
	  prefetcher_(context_, memory_, prefetch),
	  doorbell_sends_(context.monitor.counter("doorbell_sends")),
	  blueflame_sends_(context.monitor.counter("blueflame_sends")),
	  eager_poll_(context.monitor.scheduler(), [this] { poll_eagerly(); })
{
	// An XRC target never sends, and Linux does not prepare the ring of one that a process owns.
	if (context.service != Service::xrc || !(raw(context.qp) & hw::connectx::xrc_qp_bit))
		prefetcher_.check_fresh_ring();
}

bool SendRing::next_is_posted() const
{
	return posted_ - retired_ < memory_.shape.entries() && is_posted(memory_, posted_);
}

void SendRing::scan()
{
	for (; next_is_posted(); ++posted_)
		++doorbell_sends_;
}

void SendRing::announce()
{
	prefetcher_.check_window(posted_, retired_);
	adapter_.wake(context_.qp);
	if (context_.monitor.hostility().enabled()) {
		eager_polls_left_ = eager_polls;
		eager_poll_.start_if_idle();
	}
}

void SendRing::ring_doorbell()
{
	scan();
	announce();
}

// A good copy equals the WQE in the ring, so the ring serves for both. A bad one still rings the doorbell.
void SendRing::receive_blueflame(const SendWqe &copy)
{
	Monitor &monitor = context_.monitor;
	const u16 counter = copy.control().get(ControlSegment::blueflame_counter);
	const u16 behind = posted_ - counter;
	// With the stock provider, a send that a program posts in RESET puts the counters out of step.
	if (behind > posted_ - after_last_copy_) {
		monitor.lapse(Rule::blueflame_copy,
			      "QP %#x: a BlueFlame copy has counter %u, and the next WQE is %u",
			      raw(context_.qp), counter, static_cast<u16>(posted_));
		ring_doorbell();
		return;
	}
	after_last_copy_ = posted_ - behind + 1;
	// The WQE was found before its copy came, and its place may have been used again since.
	if (behind > 0)
		return;

	if (!next_is_posted() || !copy.same_as(SendWqe::fetch(memory_, posted_))) {
		monitor.broken(Rule::blueflame_copy,
			       "QP %#x: the BlueFlame copy of WQE %u is not what the ring holds",
			       raw(context_.qp), counter);
		ring_doorbell();
	} else if (monitor.hostility().one_in(odds_of_discarded_copy)) {
		++monitor.counter("blueflame_discards");
		ring_doorbell();
	} else {
		++blueflame_sends_;
		++posted_;
		announce();
	}
}

void SendRing::poll_eagerly()
{
	Hostility &hostility = context_.monitor.hostility();
	if (posted_ - retired_ < memory_.shape.entries())
		prefetcher_.peek(posted_);
	if (next_is_posted() && hostility.one_in(odds_of_early_start)) {
		++context_.monitor.counter("early_starts");
		ring_doorbell();
	} else if (--eager_polls_left_ > 0) {
		eager_poll_.start(hostility.delay_up_to(longest_eager_pause));
	}
}

std::optional<SendRequest> SendRing::take()
{
	if (taken_ == posted_)
		return std::nullopt;

	const SendWqe wqe = SendWqe::fetch(memory_, taken_);
	prefetcher_.check_final(taken_, wqe);
	context_.monitor.trace("send_wqe")
		.number("qp", context_.qp)
		.number("counter", taken_)
		.bytes("data", wqe.bytes());
	SendRequest request = wqe.decode(context_);
	request.wqe = static_cast<u16>(taken_++);
	return request;
}

bool SendRing::retire(Completion & /*completion*/)
{
	++retired_;
	return true;
}

} // namespace ridge::model::connectx
