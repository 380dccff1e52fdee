// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A card, for as long as the driver is bound to it: it is started, and restarted after a failure or a pause.
// Its network interfaces last as long, unless a port changes its type.
#pragma once

#include "device/port_files.hpp"
#include "device/port_types.hpp"
#include "device/running_card.hpp"
#include "net/bonding.hpp"
#include "net/network.hpp"

namespace ridge {

class Card final : Managed, FenceListener, net::StallListener, net::BondListener, Pinned {
public:
	Card(pci_dev &pci, const Product &product, const ridge_parameters &parameters);
	~Card();

	Status start(const char *driver_name);

	// Takes the device from its consumers, and leaves the card doing no DMA. With a fault, the card is
	// fenced first.
	void pause(const Fault *fault = nullptr);
	// The device comes back soon after, in the background.
	void resume();

	const PortTypes &port_types() const { return types_; }
	// If that changes the type, the card restarts.
	Status set_port_type(PortNumber port, std::optional<LinkLayer> layer) override;

private:
	void on_fenced() override { attendant_.run_now(); }
	void on_stall() override;
	void on_bonding() override;
	void attend();
	Status restart() override;
	Status replace_stalled_queues() override;

	Status follow_port_types();
	Status try_to_start();
	Status bring_up();
	Status connect();
	Status follow_bond();
	void withdraw();
	void shut_down();
	void name_device(ib_device *device);
	void announce_failure();

	const Product product_;
	ridge_parameters parameters_;
	PciFunction pci_;
	Resetter resetter_;

	Relaxed<bool> has_stalled_;
	Relaxed<bool> has_bond_changed_;

	Mutex<"ridge.card"> lock_; // Guards what follows, and is held while the card starts or stops.
	bool is_paused_ = true;	   // Also until the first start is over.
	bool is_report_due_ = false;
	bool is_restart_due_ = false;
	u32 failed_restarts_ = 0;
	char name_[IB_DEVICE_NAME_MAX]{}; // The device keeps it across restarts.
	PortTypes types_{pci_.log()};
	Box<RunningCard> running_;
	PortTypes::Watch links_;

	Health health_{*this, *pci_.log()};
	net::Network network_{{pci_, health_.ports(), *this}};
	Work<"ridge.recovery", Card> attendant_{*this, &Card::attend, Freezes::yes};
	net::BondWatch bonding_{*this};
	PortFiles files_;
};

} // namespace ridge
