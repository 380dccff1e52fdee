// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/statistics.hpp"

namespace ridge::net {
namespace {

// Frames that were looped back never reach the cable, so their class is left out.
template <std::size_t Classes>
void digest(const eth::FrameCounts<Classes> &counts, FrameTotals::Direction &totals)
{
	for (std::size_t priority = 0; priority < totals.frames.size(); ++priority) {
		for (std::size_t size = 0; size < totals.by_size.size(); ++size)
			totals.by_size[size] += counts.by_size[size][priority].value();
		totals.frames[priority] = counts.frames[priority].all.value();
		totals.bytes[priority] = counts.bytes[priority].all.value();
		totals.good_bytes += counts.bytes[priority].good.value();
		totals.unicast += counts.unicast[priority].value();
		totals.multicast += counts.multicast[priority].value();
		totals.broadcast += counts.broadcast[priority].value();
		totals.giants += counts.giants[priority].value();
	}
}

PauseTotals::Direction digest(const eth::PauseStatistics::Direction &counts)
{
	return {counts.frames.value(), counts.microseconds.value(), counts.transitions.value()};
}

} // namespace

Status Statistics::start(u32 channels)
{
	channels_ = TRY(Array<ChannelCounts>::create(channels));
	return {};
}

void Statistics::note_reset()
{
	frames_.note_reset();
	pauses_.note_reset();
	qps_.note_reset();
}

void Statistics::read_frames(EthernetPort &port)
{
	if (!port.read_statistics(answer_))
		return;
	FrameTotals now{.control_frames = answer_.control_frames.value(),
			.symbol_errors = answer_.symbol_errors.value(),
			.bad_fcs = answer_.bad_fcs.value(),
			.in_range_length_errors = answer_.in_range_length_errors.value(),
			.out_of_range_length_errors = answer_.out_of_range_length_errors.value(),
			.jabbers = answer_.jabbers.value(),
			.runts = answer_.runts.value(),
			.short_frames = answer_.short_frames.value(),
			.overflow_drops = answer_.overflow_drops.value(),
			.length_drops = answer_.length_drops.value()};
	digest(answer_.received, now.received);
	digest(answer_.sent, now.sent);
	now.received.drops = answer_.receive_drops.value();
	now.sent.drops = answer_.send_drops.value();
	frames_.take(now);
}

void Statistics::read_all(EthernetPort &port)
{
	read_frames(port);
	// A port that pauses as a whole counts the same for each priority.
	if (eth::PauseStatistics pauses; port.read_statistics(pauses))
		pauses_.take({digest(pauses.priorities[0].received), digest(pauses.priorities[0].sent)});
	if (auto traffic = port.read_traffic())
		qps_.take(*traffic);
}

u64 Statistics::sum(Count SendCounts::*count, u32 first) const
{
	u64 sum = 0;
	for (const ChannelCounts &channel : channels().subspan(first))
		sum += (channel.sent.*count).value();
	return sum;
}

u64 Statistics::sum(Count ReceiveCounts::*count, u32 first) const
{
	u64 sum = 0;
	for (const ChannelCounts &channel : channels().subspan(first))
		sum += (channel.received.*count).value();
	return sum;
}

void Statistics::summarise(rtnl_link_stats64 &summary) const
{
	const FrameTotals &card = frames();
	summary.rx_packets = sum(&ReceiveCounts::packets);
	summary.rx_bytes = sum(&ReceiveCounts::bytes);
	summary.tx_packets = sum(&SendCounts::packets);
	summary.tx_bytes = sum(&SendCounts::bytes);
	summary.multicast = card.received.multicast;
	summary.rx_dropped = card.received.drops + sum(&ReceiveCounts::dropped);
	summary.tx_dropped = card.sent.drops + sum(&SendCounts::dropped);
	summary.rx_errors = card.symbol_errors + card.jabbers + card.bad_fcs + card.runts +
			    card.short_frames + card.in_range_length_errors +
			    card.out_of_range_length_errors + card.received.giants +
			    sum(&ReceiveCounts::errors);
	summary.tx_errors = card.sent.giants;
	summary.rx_length_errors = card.length_drops;
	summary.rx_crc_errors = card.bad_fcs;
	summary.rx_fifo_errors = card.overflow_drops;
}

} // namespace ridge::net
