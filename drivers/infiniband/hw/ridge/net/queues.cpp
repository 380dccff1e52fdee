// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/queues.hpp"

namespace ridge::net {
namespace {

// A generation has one aligned range of QP numbers. The senders come first, so that theirs suit BlueFlame
// (rule 46), and the receivers' start at a multiple of their count (rule 50).
constexpr u32 first_sender = 0, first_receiver = max_queues, spreader = 2 * max_queues,
	      qp_range = 4 * max_queues;
static_assert(((first_sender + max_queues - 1) & eth::qp_bits_that_tag) == 0 &&
	      qp_range > eth::qp_bits_that_tag);

constexpr Milliseconds time_for_last_sends{20};

} // namespace

Status Queues::start(const Coalescing &coalescing)
{
	const QueueSettings &settings = parts_.settings;
	numbers_ = TRY(parts_.nic.adapter.numbers.qps.set_aside(qp_range));
	for (; channel_count_ < max(settings.send_queues, settings.receive_queues); ++channel_count_)
		channels_[channel_count_] = TRY(make<Channel>(parts_, channel_count_));

	for (u32 index = 0; index < settings.send_queues; ++index)
		TRY(channels_[index]->add_sender(qp_at(first_sender + index), registers_for(index)));
	for (u32 index = 0; index < settings.receive_queues; ++index)
		TRY(channels_[index]->add_receiver(qp_at(first_receiver + index), sender_near(index)));
	if (settings.receive_queues > 1)
		TRY(spread());

	TRY(moderate(coalescing));
	for (u32 index = 0; index < channel_count_; ++index)
		channels_[index]->enable();
	return {};
}

// One channel's poll may send through another's queue, so all stop before any goes.
Queues::~Queues()
{
	for (u32 index = 0; index < channel_count_; ++index)
		channels_[index]->disable();
	synchronize_net();
}

Status Queues::map(SendPage &mapped) const
{
	Adapter &adapter = parts_.nic.adapter;
	DoorbellPage page = TRY(adapter.numbers.take_doorbell_page());
	Mmio doorbells = TRY(adapter.pci.map(Bar::doorbells, page.bar_offset(), page_size));
	const u64 offset = adapter.capabilities.uar.blueflame_offset + page.bar_offset();
	mapped.blueflames =
		TRY(Mmio::map_write_combining(adapter.pci.address_in(Bar::doorbells, offset), page_size));
	mapped.doorbells = std::move(doorbells);
	mapped.page = std::move(page);
	return {};
}

// Processes may hold every doorbell page. Then a queue does without BlueFlame.
SendRegisters Queues::registers_for(u32 index)
{
	const Adapter &adapter = parts_.nic.adapter;
	const UarCapabilities &can = adapter.capabilities.uar;
	if (parts_.settings.uses_blueflame && can.blueflame_size > 0) {
		SendPage &mapped = pages_[index / can.blueflames_per_page];
		if (mapped.blueflames.unordered().base || map(mapped))
			return {mapped.page.uar, mapped.doorbells.unordered(),
				mapped.blueflames.unordered().base +
					index % can.blueflames_per_page * can.blueflame_size};
	}
	return {adapter.kernel.uar(), adapter.kernel.doorbells().unordered(), nullptr};
}

Status Queues::spread()
{
	using Rss = eth::RssContext;
	const QueueSettings &settings = parts_.settings;
	const QpNumber first = qp_at(first_receiver);
	auto rss = Rss{}.set(Rss::log_qps, log2_up(settings.hashed_queues()))
			   .set(Rss::first_qp, first)
			   .set(Rss::default_qp, first)
			   .set(Rss::ipv4, true)
			   .set(Rss::tcp_ipv4, true)
			   .set(Rss::ipv6, true)
			   .set(Rss::tcp_ipv6, true);
	if (parts_.nic.adapter.capabilities.ethernet.hashes_udp)
		rss.set(Rss::udp_ipv4, true).set(Rss::udp_ipv6, true).set(Rss::first_udp_qp, first);
	if (parts_.nic.adapter.capabilities.ethernet.offloads_vxlan)
		rss.set(Rss::tunnel_headers, Rss::inner_headers);
	if (!settings.hashes_by_xor)
		rss.set(Rss::toeplitz, true).set(Rss::key, settings.hash_key);

	TRY(spreader_.prepare(cx::wqe_block_size));
	return spreader_.start({.number = qp_at(spreader),
				.cq = channels_[0]->receiver()->completions().number(),
				.uar = parts_.nic.adapter.kernel.uar(),
				.rss = &rss});
}

QpNumber Queues::entrance() const
{
	return qp_at(parts_.settings.receive_queues > 1 ? spreader : first_receiver);
}

QpNumber Queues::receiver(u32 index) const
{
	return qp_at(first_receiver + index);
}

Status Queues::moderate(const Coalescing &coalescing)
{
	for (u32 index = 0; index < channel_count_; ++index)
		TRY(channels_[index]->moderate(coalescing));
	return {};
}

void Queues::take_charge()
{
	for (u32 index = 0; index < channel_count_; ++index)
		channels_[index]->claim_queues(true);
	for (u32 index = 0; index < parts_.settings.send_queues; ++index)
		sender(index)->set_in_charge(true);
	netif_tx_wake_all_queues(&parts_.netdev);
}

void Queues::step_down()
{
	net_device &netdev = parts_.netdev;
	const u32 senders = parts_.settings.send_queues;
	// Or a poll could wake a queue that has just been stopped.
	for (u32 index = 0; index < senders; ++index)
		sender(index)->set_in_charge(false);
	synchronize_net();
	// Or the watchdog could take a queue that has long been idle for one that is stuck.
	for (u32 index = 0; index < netdev.num_tx_queues; ++index)
		txq_trans_cond_update(netdev_get_tx_queue(&netdev, index));
	netif_tx_disable(&netdev);

	(void)poll_until(time_for_last_sends, [&] {
		bool are_idle = true;
		for (u32 index = 0; index < senders; ++index)
			are_idle &= sender(index)->is_idle();
		return are_idle;
	});
	for (u32 index = 0; index < channel_count_; ++index) {
		channels_[index]->claim_queues(false);
		channels_[index]->disable();
	}
	for (u32 index = 0; index < senders; ++index)
		netdev_tx_reset_queue(netdev_get_tx_queue(&netdev, index));
}

} // namespace ridge::net
