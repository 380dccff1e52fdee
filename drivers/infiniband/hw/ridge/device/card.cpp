// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "device/card.hpp"

#include "ridge/hw/registers.hpp"

namespace ridge {
namespace {

// Between the fatal event and the device's removal, for a process to read its events and close in good order.
constexpr Milliseconds notice_period = seconds(1);
constexpr Milliseconds sensing_interval = seconds(3);
constexpr u32 most_failed_restarts = 3;

} // namespace

Card::Card(pci_dev &pci, const Product &product, const ridge_parameters &parameters)
	: product_(product), parameters_(parameters), pci_(pci), resetter_(pci_, product.model.reset)
{
}

Card::~Card()
{
	files_ = {};
	pause();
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

	{
		const auto held = lock_.hold();
		TRY(bring_up());
		types_.adopt(running_->adapter().capabilities);
	}
	TRY(health_.add_ports(types_.count(), types_.may_run_ethernet()));
	if (types_.may_run_ethernet() && types_.count() == max_ports)
		TRY(bonding_.start());
	{
		const auto held = lock_.hold();
		TRY(connect());
	}
	if (types_.may_run_ethernet())
		files_ = TRY(PortFiles::add(*pci_.log(), types_.count()));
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
	attendant_.run_now();
}

void Card::on_stall()
{
	has_stalled_.store(true);
	attendant_.run_now();
}

void Card::on_bonding()
{
	has_bond_changed_.store(true);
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
		if (types_.is_sensing())
			(void)follow_port_types();
		if (has_bond_changed_.exchange(false) && running_ && !running_->has_failed() &&
		    !follow_bond())
			running_->fail({"no RDMA device", "after a change of bonding"});
	}
	if (has_stalled_.exchange(false) && !reports)
		health_.report_stall();
	if (reports)
		health_.report();
	// Both are due if the card has failed during a restart. devlink ignores a report until the last is
	// cured.
	if (restarts && restart())
		health_.note_restart();
}

Status Card::replace_stalled_queues()
{
	const auto held = lock_.hold();
	return network_.replace_stalled_queues();
}

Status Card::set_port_type(PortNumber port, std::optional<LinkLayer> layer)
{
	const auto held = lock_.hold();
	TRY(require(!is_paused_, EBUSY));
	TRY(types_.choose(port, layer));
	return follow_port_types();
}

// A card that does not run now gets the types when it next starts.
Status Card::follow_port_types()
{
	lock_.assert_held();
	if (!running_ || running_->has_failed())
		return {};
	types_.sense(running_->adapter());
	if (types_.is_sensing())
		attendant_.run_after(sensing_interval);
	if (types_.agree_with(running_->adapter().capabilities))
		return {};
	shut_down();
	return try_to_start();
}

Status Card::restart()
{
	const auto held = lock_.hold();
	TRY(require(!is_paused_, EBUSY));
	if (running_ && !running_->has_failed())
		return {};
	if (running_) {
		if (running_->device())
			sleep_for(notice_period);
		shut_down();
	}
	return try_to_start();
}

// A card that is off the bus is waited for without end, since that costs one read each time.
Status Card::try_to_start()
{
	lock_.assert_held();
	types_.impose(parameters_);
	const bool answers = resetter_.reach();
	Status started = answers ? bring_up() : Error{ENODEV};
	if (started)
		started = connect();
	if (!started && running_)
		shut_down();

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
	running_ = TRY(make_started<RunningCard>(parts));
	return {};
}

// Gives the running card to what outlives it.
Status Card::connect()
{
	lock_.assert_held();
	links_ = TRY(types_.watch(running_->adapter()));
	TRY(network_.attach(running_->nic()));
	TRY(follow_bond());
	if (types_.is_sensing())
		attendant_.run_after(sensing_interval);
	return {};
}

// A bond gives the RDMA device one port in place of two, so the device is made anew.
Status Card::follow_bond()
{
	lock_.assert_held();
	Bond &bond = running_->adapter().bond;
	const auto map = network_.read_bond();
	if (map.has_value() != bond.is_on())
		withdraw();
	if (!bond.follow(map))
		dev_warn(pci_.log(), "the firmware does not let RDMA follow the bond\n");
	if (running_->device())
		return {};

	const Status published = running_->publish(name_, network_.netdevs());
	// Another device has taken the name meanwhile.
	if (published.error().number == ENFILE)
		name_[0] = '\0';
	name_device(running_->device());
	return published;
}

void Card::withdraw()
{
	lock_.assert_held();
	if (running_->device())
		snprintf(name_, sizeof(name_), "%s", dev_name(&running_->device()->dev));
	name_device(nullptr);
	running_->withdraw();
}

void Card::name_device(ib_device *device)
{
	const Capabilities &can = running_->adapter().capabilities;
	for (PortNumber port = 1; port <= can.port_count; ++port)
		if (!can.port(port).is_ethernet() && !network_.netdevs()[port - 1])
			health_.name_device(port, device);
}

// Consumers say goodbye to their peers while the links are still up.
void Card::shut_down()
{
	lock_.assert_held();
	announce_failure();
	withdraw();
	network_.detach();
	links_ = {};
	running_ = {};
}

void Card::announce_failure()
{
	lock_.assert_held();
	if (!running_ || !running_->announce_failure())
		return;
	is_report_due_ = true;
	network_.detach();
}

} // namespace ridge
