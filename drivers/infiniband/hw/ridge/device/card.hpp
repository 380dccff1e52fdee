// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A card, for as long as the driver is bound to it: it is started, and restarted after a failure or a pause.
#pragma once

#include "device/running_card.hpp"

namespace ridge {

class Card final : Restartable, FenceListener, Pinned {
public:
	Card(pci_dev &pci, const Product &product, const ridge_parameters &parameters);
	~Card() { pause(); }

	Status start(const char *driver_name);

	// Takes the device from its consumers, and leaves the card doing no DMA. With a fault, the card is
	// fenced first.
	void pause(const Fault *fault = nullptr);
	// The device comes back soon after, in the background.
	void resume();

private:
	void on_fenced() override { attendant_.run_now(); }
	void attend();
	Status restart() override;

	Status bring_up();
	void shut_down();
	void announce_failure();

	const Product product_;
	ridge_parameters parameters_;
	PciFunction pci_;
	Resetter resetter_;

	Mutex<"ridge.card"> lock_; // Guards what follows, and is held while the card starts or stops.
	bool is_paused_ = true;	   // Also until the first start is over.
	bool is_report_due_ = false;
	bool is_restart_due_ = false;
	u32 failed_restarts_ = 0;
	char name_[IB_DEVICE_NAME_MAX]{}; // The device keeps it across restarts.
	Box<RunningCard> running_;

	Health health_{*this, *pci_.log()};
	Work<"ridge.recovery", Card> attendant_{*this, &Card::attend, Freezes::yes};
};

} // namespace ridge
