// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One end of an Ethernet cable. A frame arrives within the call that sends it.
#pragma once

#include "model/core/scheduler.hpp"
#include "model/ethernet/frame.hpp"

namespace ridge::model::ethernet {

// A set of speeds. A faster one has a higher bit.
using Speeds = u8;

namespace speed {
inline constexpr Speeds gbe_1 = 1, gbe_10 = 2, gbe_40 = 4, gbe_56 = 8;
inline constexpr Speeds all = gbe_1 | gbe_10 | gbe_40 | gbe_56;
} // namespace speed

class LinkEnd {
public:
	// Long enough that a driver has to wait for the event. A card takes seconds.
	static constexpr Duration training_time = 20ms;

	explicit LinkEnd(Scheduler &scheduler);
	virtual ~LinkEnd();

	void connect(LinkEnd &peer);
	// The link trains at the fastest speed that both ends offer. None turns it off.
	void offer(Speeds speeds);

	// Both are 0 while the link is down.
	Speeds speed() const { return speed_; }
	Speeds partner_speeds() const { return speed_ && peer_ ? peer_->offered_ : 0; }

	// False if the link is down.
	bool transmit(const Frame &frame) const;

private:
	virtual void receive(const Frame &frame) = 0;
	virtual void link_changed() {}

	void retrain();
	void settle(Speeds speed);

	LinkEnd *peer_ = nullptr;
	Speeds offered_ = 0;
	Speeds speed_ = 0;
	Timer training_;
};

} // namespace ridge::model::ethernet
