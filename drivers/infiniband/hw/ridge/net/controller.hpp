// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A management controller (BMC) may share a port. The driver owns the multicast table, so the firmware has to
// ask it for the controller's place in a group. Without that, the controller hears no ARP.
#pragma once

#include "core/adapter.hpp"
#include "net/settings.hpp"
#include "ridge/hw/connectx/ethernet/management.hpp"

namespace ridge::net {

class Controller final : EventListener, Pinned {
public:
	static constexpr std::size_t max_groups = 32;

	explicit Controller(Adapter &adapter) : adapter_(adapter) {}
	~Controller();
	Status start();

	// A default entry gets only what matches no group, so whoever wants all multicast must join these
	// too. Returns how many it wrote.
	std::size_t copy_groups(PortNumber port, std::span<Mac, max_groups> macs);
	// It grows whenever those may have changed.
	u32 changes() const { return served_.load(); }

private:
	struct Membership {
		Match match;
		QpNumber qp;
	};

	void on_event(const hw::Eqe &) override { server_.run_now(); }
	void serve();
	Status fulfil(const eth::FirmwareRequest &request);
	Status join(const Match &match, QpNumber qp);
	Status leave(const Match &match, QpNumber qp);
	std::optional<Membership> *find(const Match &match, QpNumber qp);

	Adapter &adapter_;
	Relaxed<u32> served_;
	RateLimit strange_requests_;
	Mutex<"ridge.net.controller"> lock_; // Guards memberships_.
	std::array<std::optional<Membership>, max_groups> memberships_;
	Work<"ridge.net.requests", Controller> server_{*this, &Controller::serve};
	EventRouter::Subscription subscription_;
};

} // namespace ridge::net
