// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "device/card.hpp"

#include "ridge/hw/registers.hpp"

namespace ridge {
namespace {

// Between the fatal event and the device's removal, for a process to read its events and close in good order.
constexpr Milliseconds notice_period = seconds(1);
constexpr u32 most_failed_restarts = 3;

} // namespace

Card::Card(pci_dev &pci, const Product &product, const ridge_parameters &parameters)
	: product_(product), parameters_(parameters), pci_(pci), resetter_(pci_, product.model.reset)
{
}

Status Card::start(const char *driver_name)
{
	if (pci_.size_of(Bar::registers) != hw::register_bar_size || pci_.size_of(Bar::doorbells) == 0) {
		dev_err(pci_.log(), "the card's BARs are missing or have the wrong size\n");
		return Error{ENODEV};
	}
	TRY(pci_.enable(driver_name));
	TRY(resetter_.start());
	TRY(health_.start());

	PortNumber ports = 0;
	{
		const auto held = lock_.hold();
		TRY(bring_up());
		ports = running_->port_count();
		// A port keeps its type across a restart, whatever it would sense then.
		parameters_.force_ib = true;
	}
	TRY(health_.add_ports(ports));
	if (pci_is_pcie(&pci_.raw_device()))
		pcie_print_link_status(&pci_.raw_device());
	resume();
	return {};
}

void Card::pause(const Fault *fault)
{
	const auto held = lock_.hold();
	is_paused_ = true;
	if (!running_)
		return;
	if (fault)
		running_->fail(*fault);
	is_restart_due_ = !running_->has_failed();
	shut_down();
}

void Card::resume()
{
	const auto held = lock_.hold();
	is_paused_ = false;
	health_.name_device(running_ ? running_->device() : nullptr);
	attendant_.run_now();
}

// devlink's lock comes before the card's, so the card's is not held while reporting.
void Card::attend()
{
	bool reports = false, restarts = false;
	{
		const auto held = lock_.hold();
		if (is_paused_)
			return;
		announce_failure();
		reports = std::exchange(is_report_due_, false);
		restarts = is_restart_due_;
	}
	if (reports)
		health_.report();
	else if (restarts && restart())
		health_.note_restart();
}

// A card that is off the bus is waited for without end, since that costs one read each time.
Status Card::restart()
{
	const auto held = lock_.hold();
	TRY(require(!is_paused_, EBUSY));
	if (running_ && !running_->has_failed())
		return {};
	if (running_) {
		sleep_for(notice_period);
		shut_down();
	}

	const bool answers = resetter_.reach();
	const Status started = answers ? bring_up() : Error{ENODEV};
	failed_restarts_ = started ? 0 : failed_restarts_ + answers;
	is_restart_due_ = !started && failed_restarts_ < most_failed_restarts;
	if (is_restart_due_)
		attendant_.run_after(Milliseconds{parameters_.health_poll_ms});
	else if (!started)
		dev_err(pci_.log(),
			"the card does not start; to try again, recover it with devlink or rebind it\n");
	return started;
}

Status Card::bring_up()
{
	lock_.assert_held();
	FenceListener &owner = *this;
	const RunningCard::Parts parts{pci_, resetter_, health_, owner, product_, parameters_};
	auto started = make_started<RunningCard>(parts, name_);
	// Another device has taken the name meanwhile.
	if (started.error().number == ENFILE)
		name_[0] = '\0';
	running_ = TRY(std::move(started));
	health_.name_device(running_->device());
	return {};
}

void Card::shut_down()
{
	lock_.assert_held();
	announce_failure();
	snprintf(name_, sizeof(name_), "%s", running_->name());
	health_.name_device(nullptr);
	running_ = {};
}

void Card::announce_failure()
{
	lock_.assert_held();
	if (running_ && running_->announce_failure())
		is_report_due_ = true;
}

} // namespace ridge
