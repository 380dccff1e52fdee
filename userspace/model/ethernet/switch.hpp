// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A learning switch. Every port carries every VLAN, and frames leave as they came.
#pragma once

#include <deque>
#include <map>

#include "model/ethernet/link.hpp"

namespace ridge::model::ethernet {

class Switch {
public:
	explicit Switch(Scheduler &scheduler) : scheduler_(scheduler) {}

	// Cables the end to a new port.
	void plug_in(LinkEnd &end);

private:
	class Socket final : public LinkEnd {
	public:
		explicit Socket(Switch &owner) : LinkEnd(owner.scheduler_), owner_(owner) {}

	private:
		void receive(const Frame &frame) override { owner_.forward(*this, frame); }
		void link_changed() override { owner_.forget(*this); }

		Switch &owner_;
	};

	void forward(const Socket &arrival, const Frame &frame);
	void forget(const Socket &socket);

	Scheduler &scheduler_;
	std::deque<Socket> sockets_;
	std::map<std::pair<u16, Mac>, const Socket *> stations_; // by VLAN and address
};

} // namespace ridge::model::ethernet
