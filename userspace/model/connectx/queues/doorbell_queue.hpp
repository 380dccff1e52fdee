// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A send queue as its doorbell and its BlueFlame register see it.
#pragma once

#include "model/connectx/queues/send_wqe.hpp"

namespace ridge::model::connectx {

class DoorbellQueue : public SendQueue {
public:
	explicit DoorbellQueue(UarIndex uar) : uar_(uar) {}

	UarIndex uar() const { return uar_; }
	virtual void ring_doorbell() = 0;
	virtual void receive_blueflame(const SendWqe &copy) = 0;

private:
	UarIndex uar_;
};

} // namespace ridge::model::connectx
