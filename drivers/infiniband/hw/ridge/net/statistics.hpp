// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// All that is counted of an interface, by the driver and by the card. Nothing here goes back at a reset.
#pragma once

#include "net/counts.hpp"
#include "net/port.hpp"

namespace ridge::net {

// The card's counts hold nothing but u64.
struct FrameTotals {
	// The eight priorities of a tag, and then the untagged frames.
	using ByPriority = std::array<u64, eth::untagged_class + 1>;

	struct Direction {
		std::array<u64, eth::frame_size_limits.size() + 1> by_size;
		ByPriority frames, bytes;
		u64 good_bytes;
		u64 unicast, multicast, broadcast;
		u64 giants;
		u64 drops;
	};

	Direction received, sent;
	u64 control_frames;
	u64 symbol_errors, bad_fcs;
	u64 in_range_length_errors, out_of_range_length_errors;
	u64 jabbers, runts, short_frames;
	u64 overflow_drops, length_drops;
};

struct PauseTotals {
	struct Direction {
		u64 frames, microseconds, transitions;
	};

	Direction received, sent;
};

// Adds up what a card has counted over all its lives.
template <class Totals> class Accumulator {
public:
	// A count that has gone back has started again, or has wrapped.
	void take(const Totals &now)
	{
		const auto *counts = reinterpret_cast<const u64 *>(&now);
		auto *totals = reinterpret_cast<u64 *>(&totals_);
		for (std::size_t index = 0; index < last_.size(); ++index) {
			const u64 before = std::exchange(last_[index], counts[index]);
			totals[index] += counts[index] - (counts[index] >= before ? before : 0);
		}
	}
	void note_reset() { last_ = {}; }
	const Totals &operator*() const { return totals_; }

private:
	Totals totals_{};
	std::array<u64, sizeof(Totals) / sizeof(u64)> last_{};
};

// Its owner serialises the writers. Readers need no lock, since each count is one word.
class Statistics : Pinned {
public:
	Status start(u32 channels);

	// If the card does not answer, the counts stay as they were.
	void read_frames(EthernetPort &port);
	void read_all(EthernetPort &port);
	void note_reset();

	std::span<ChannelCounts> channels() const { return channels_; }
	const FrameTotals &frames() const { return *frames_; }
	const PauseTotals &pauses() const { return *pauses_; }
	const Traffic &qps() const { return *qps_; }

	// Over the channels, from `first` on.
	u64 sum(Count SendCounts::*count, u32 first = 0) const;
	u64 sum(Count ReceiveCounts::*count, u32 first = 0) const;
	void summarise(rtnl_link_stats64 &summary) const;

	Count timeouts;

private:
	Array<ChannelCounts> channels_;
	Accumulator<FrameTotals> frames_;
	Accumulator<PauseTotals> pauses_;
	Accumulator<Traffic> qps_;
	eth::PortStatistics answer_{}; // Too large for the stack.
};

template <class Counts> u64 sum_of(const Counts &counts)
{
	u64 sum = 0;
	for (const u64 count : counts)
		sum += count;
	return sum;
}

} // namespace ridge::net
