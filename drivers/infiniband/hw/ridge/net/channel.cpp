// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/channel.hpp"

namespace ridge::net {
namespace {

constexpr Milliseconds wait_for_memory{20};

} // namespace

Channel::Channel(const QueueParts &parts, u32 index) : parts_(parts), index_(index)
{
	netif_napi_add(&parts.netdev, &poller_.napi, [](napi_struct *napi, int budget) {
		return reinterpret_cast<Poller *>(napi)->channel->poll(budget);
	});
	added_ = decltype(added_){&poller_.napi};
	tuner_.state.mode = DIM_CQ_PERIOD_MODE_START_FROM_EQE;
	init_work(&tuner_.state.work, [](work_struct *work) {
		reinterpret_cast<Tuner *>(reinterpret_cast<u8 *>(work) - offsetof(dim, work))
			->channel->tune();
	});
}

Status Channel::add_sender(QpNumber number, const SendRegisters &registers)
{
	sender_ = TRY(make<SendQueue>(parts_, poller_.napi, index_));
	return sender_->start(number, registers);
}

Status Channel::add_receiver(QpNumber number, SendQueue &reflector)
{
	receiver_ = TRY(make<ReceiveQueue>(parts_, poller_.napi, index_));
	return receiver_->start(number, reflector);
}

// A poll that still saw adapts_ may queue the tuner once more, which then does nothing.
Status Channel::moderate(const Coalescing &coalescing)
{
	if (adapts_.exchange(false))
		cancel_work_sync(&tuner_.state.work);
	if (sender_)
		TRY(sender_->completions().moderate(coalescing.send));
	if (receiver_)
		TRY(receiver_->completions().moderate(coalescing.receive));
	tuner_.state.state = DIM_START_MEASURE;
	adapts_.store(coalescing.adapts && receiver_);
	return {};
}

void Channel::tune()
{
	dim &state = tuner_.state;
	const dim_cq_moder best = net_dim_get_rx_moderation(state.mode, state.profile_ix);
	if (adapts_.load())
		(void)receiver_->completions().moderate({best.pkts, best.usec});
	state.state = DIM_START_MEASURE;
}

void Channel::claim_queues(bool claims)
{
	napi_struct *napi = claims ? &poller_.napi : nullptr;
	if (sender_)
		netif_queue_set_napi(&parts_.netdev, index_, true, napi);
	if (receiver_)
		netif_queue_set_napi(&parts_.netdev, index_, false, napi);
}

void Channel::enable()
{
	napi_enable(&poller_.napi);
	enabled_ = decltype(enabled_){&poller_.napi};
	wake();
}

void Channel::wake()
{
	local_bh_disable();
	napi_schedule(&poller_.napi);
	local_bh_enable();
}

// A send's interrupt leaves received frames to their own, if that is owed. Otherwise the ACKs of a stream
// would undo its moderation, and cut GRO's batches short. Any other poll, such as a busy one, takes them.
inline ReceiveQueue *Channel::due_receiver()
{
	const u32 interrupts = sender_ ? sender_->completions().interrupts() : 0;
	const bool is_for_sends = std::exchange(send_interrupts_, interrupts) != interrupts;
	const bool can_wait = is_for_sends && receiver_ && receiver_->completions().is_armed() &&
			      !receiver_->lacks_memory();
	return can_wait ? nullptr : receiver_.get();
}

// Netpoll has a budget of 0, and wants only room to send.
int Channel::poll(int budget)
{
	const bool has_sends_left = sender_ && sender_->complete(budget);
	if (budget == 0)
		return 0;
	ReceiveQueue *const receiver = due_receiver();
	const int received = receiver ? receiver->poll(budget) : 0;
	if (has_sends_left || received == budget)
		return budget;

	if (receiver && receiver->lacks_memory())
		retry_.run_after(wait_for_memory);
	if (received > 0 && adapts_.load())
		net_dim(&tuner_.state, receiver->completions().interrupts(),
			receiver->counts().packets.value(), receiver->counts().bytes.value());
	if (napi_complete_done(&poller_.napi, received)) {
		if (receiver)
			receiver->completions().arm();
		if (sender_)
			sender_->completions().arm();
	}
	return received;
}

} // namespace ridge::net
