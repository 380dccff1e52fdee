// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/ethernet/link.hpp"

#include <bit>
#include <utility>

namespace ridge::model::ethernet {

LinkEnd::LinkEnd(Scheduler &scheduler)
	: training_(scheduler,
		    [this] { settle(peer_ ? std::bit_floor<Speeds>(offered_ & peer_->offered_) : 0); })
{
}

LinkEnd::~LinkEnd()
{
	if (peer_)
		peer_->peer_ = nullptr;
}

void LinkEnd::connect(LinkEnd &peer)
{
	peer_ = &peer;
	peer.peer_ = this;
	retrain();
}

void LinkEnd::offer(Speeds speeds)
{
	if (std::exchange(offered_, speeds) != speeds)
		retrain();
}

void LinkEnd::retrain()
{
	if (!peer_)
		return;
	settle(0);
	peer_->training_.stop();
	training_.stop();
	if (offered_ & peer_->offered_)
		training_.start(training_time);
}

void LinkEnd::settle(Speeds speed)
{
	for (LinkEnd *end : {this, peer_})
		if (end && std::exchange(end->speed_, speed) != speed)
			end->link_changed();
}

bool LinkEnd::transmit(const Frame &frame) const
{
	if (!speed_ || !peer_)
		return false;
	peer_->receive(frame);
	return true;
}

} // namespace ridge::model::ethernet
