// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/interface.hpp"

namespace ridge::net {
namespace {

// The stock driver's defaults and limits, so that an owner finds the same.
constexpr u32 usual_depth = 1024, max_depth = 8192, usual_max_receivers = 16, usual_max_senders = 32;
constexpr u32 kdump_receive_depth = 256;
constexpr Coalescing usual_coalescing{.receive = {44, 16}, .send = {16, 16}, .adapts = true};

constexpr Milliseconds upkeep_interval = seconds(1);
// A bridge adds thousands of VLANs in a row.
constexpr Milliseconds vlan_delay{10};

} // namespace

Status Interface::start(Nic &nic)
{
	const Capabilities &card = nic.adapter.capabilities;
	const PortCapabilities &port = card.port(parts_.port);
	auto identity = nic.port(parts_.port)->identity();
	can_ = {card.ethernet,
		card.identity,
		identity ? *identity : 0,
		min(std::bit_floor(card.qp_limits.max_requests), max_depth),
		min(num_online_cpus(), max_queues),
		card.uar.blueflame_size > 0,
		port.can_wake,
		card.rules.are_in_use};
	TRY(statistics_.start(can_.max_queues));
	netdev_ = decltype(netdev_){alloc_etherdev(can_.max_queues)};
	TRY(require(bool{netdev_}, ENOMEM));
	*netdev_owner(netdev_.get()) = this;

	// udev makes the name from these two.
	netdev_->dev.parent = parts_.pci.log();
	netdev_->dev_port = parts_.port - 1;
	netdev_->max_mtu = min(port.max_ethernet_mtu, BufferLayout::max_mtu(false));
	netdev_->mtu = min(netdev_->mtu, netdev_->max_mtu);
	u8 address[ETH_ALEN];
	put_mac(address, port.mac);
	eth_hw_addr_set(netdev_.get(), address);
	if (!is_valid_station(port.mac)) {
		dev_warn(parts_.pci.log(), "port %u has no valid MAC address, so it gets a random one\n",
			 parts_.port);
		eth_hw_addr_random(netdev_.get());
	}
	mac_ = mac_at(netdev_->dev_addr);

	if (can_.has_rules && HAS_RFS_ACCEL)
		rfs_ = TRY(make_started<Rfs>(*netdev_));
	set_operations(*this);
	choose_defaults(nic);
	TRY(declare_queues(settings_.send_queues, settings_.receive_queues));
	netif_carrier_off(netdev_.get());
	TRY(attach(nic));
	TRY(from_errno(register_netdev_at(netdev_.get(), &parts_.devlink)));
	is_registered_ = true;
	assign_senders_to_cpus();
	return {};
}

Interface::~Interface()
{
	detach();
	if (is_registered_)
		unregister_netdev_at(netdev_.get(), &parts_.devlink);
}

void Interface::choose_defaults(Nic &nic)
{
	const u32 receivers = min(min(can_.max_queues, nic.vectors_per_port()), usual_max_receivers);
	const bool is_frugal = is_kdump_kernel();
	settings_ = with_features(
		{.mtu = netdev_->mtu,
		 .receive_queues = is_frugal ? 1 : std::bit_floor(receivers),
		 .send_queues = is_frugal ? 1 : min(can_.max_queues, usual_max_senders),
		 .receive_depth = min(is_frugal ? kdump_receive_depth : usual_depth, can_.max_depth),
		 .send_depth = min(is_frugal ? SendQueue::least_depth : usual_depth, can_.max_depth),
		 .hashes_by_xor = can_.hashes_by_xor && !can_.hashes_by_toeplitz,
		 .uses_blueflame = can_.has_blueflame},
		netdev_->features);
	netdev_rss_key_fill(settings_.hash_key.data(), settings_.hash_key.size());
	coalescing_ = usual_coalescing;
}

Status Interface::attach(Nic &nic)
{
	const RtnlGuard rtnl;
	const auto held = lock_.hold();
	TRY(connect(nic));
	return netif_running(netdev_.get()) ? start_traffic() : Status{};
}

// As under the stock driver, the link comes up before the interface does. A management controller may need
// it.
Status Interface::connect(Nic &nic)
{
	link_events_ = TRY(nic.adapter.port(parts_.port).listen(*this));
	nic_ = &nic;
	port_ = nic.port(parts_.port);
	statistics_.note_reset();

	const Status configured = port_->configure(settings_.mtu, pause_);
	if (configured && link_choice_ && !write_link_choice(*link_choice_))
		netdev_warn(netdev_.get(), "the card does not take the chosen link modes again\n");
	if (configured && classes_ && !port_->set_classes(*classes_))
		netdev_warn(netdev_.get(), "the card does not take the traffic classes again\n");
	tell_verbs();
	if (!configured || !port_->open())
		dev_warn(parts_.pci.log(),
			 "port %u stays down for now, since the firmware does not open it\n", parts_.port);
	return {};
}

void Interface::detach()
{
	const RtnlGuard rtnl;
	const auto held = lock_.hold();
	stop_traffic();
	link_events_ = {};
	port_ = nullptr;
	nic_ = nullptr;
}

Result<EthernetPort *> Interface::port() const
{
	TRY(require(port_ != nullptr, ENODEV));
	return port_;
}

Status Interface::open()
{
	const auto held = lock_.hold();
	return port_ ? start_traffic() : Status{};
}

void Interface::close()
{
	const auto held = lock_.hold();
	stop_traffic();
}

Result<Box<Queues>> Interface::build_queues(const QueueSettings &settings)
{
	StallListener &owner = *this;
	const QueueParts parts{*nic_,	 parts_.port, *netdev_, parts_.clock, owner, statistics_.channels(),
			       program_, settings};
	return make_started<Queues>(parts, coalescing_);
}

Status Interface::start_traffic()
{
	lock_.assert_held();
	has_stalled_.store(false);
	auto queues = TRY(build_queues(settings_));
	TRY(open_port(settings_.mtu, *queues));
	put_in_charge(std::move(queues));
	return {};
}

void Interface::stop_traffic()
{
	lock_.assert_held();
	if (!queues_)
		return;
	netif_carrier_off(netdev_.get());
	tell_verbs();
	queues_->step_down();
	statistics_.read_frames(*port_);
	close_port();
	__atomic_store_n(&in_charge_, nullptr, __ATOMIC_RELEASE);
	queues_ = {};
}

// The old queues go only once the new ones send.
void Interface::put_in_charge(Box<Queues> queues)
{
	if (queues_)
		queues_->step_down();
	const Box<Queues> old = std::exchange(queues_, std::move(queues));
	__atomic_store_n(&in_charge_, queues_.get(), __ATOMIC_RELEASE);
	queues_->take_charge();
}

// Only growing can fail.
Status Interface::declare_queues(u32 senders, u32 receivers)
{
	if (senders != netdev_->real_num_tx_queues)
		TRY(from_errno(netif_set_real_num_tx_queues(netdev_.get(), senders)));
	return from_errno(netif_set_real_num_rx_queues(netdev_.get(), receivers));
}

void Interface::assign_senders_to_cpus()
{
	for (u32 index = 0; index < netdev_->real_num_tx_queues; ++index)
		netif_set_xps_cpu(netdev_.get(), cpu_near(parts_.pci.log(), index), index);
}

Status Interface::change(const QueueSettings &wanted)
{
	if (wanted == settings_)
		return {};
	const auto held = lock_.hold();
	const u32 old_senders = settings_.send_queues;
	TRY(require(wanted.receive_queues >= ntuples_.queues_in_use(), EINVAL,
		    "a filter names a queue that would go"));
	// While both generations run, the stack must know the queues of either.
	Status changed = declare_queues(max(wanted.send_queues, old_senders),
					max(wanted.receive_queues, settings_.receive_queues));
	if (changed && port_)
		changed = switch_modes(settings_, wanted);
	if (changed && queues_ && !settings_.has_queues_for(wanted))
		changed = replace_queues(wanted, wanted.mtu != settings_.mtu);
	if (changed)
		settings_ = wanted;
	else if (port_)
		(void)switch_modes(wanted, settings_);

	(void)declare_queues(settings_.send_queues, settings_.receive_queues);
	if (settings_.send_queues != old_senders)
		assign_senders_to_cpus();
	tell_verbs();
	return changed;
}

// The port keeps these until the card is reset.
Status Interface::switch_modes(const QueueSettings &from, const QueueSettings &to)
{
	if (to.takes_bad_fcs != from.takes_bad_fcs)
		TRY(port_->ignore_fcs(to.takes_bad_fcs));
	if (to.needs_stacked_tags() != from.needs_stacked_tags())
		TRY(port_->allow_stacked_tags(to.needs_stacked_tags()));
	return {};
}

Status Interface::replace_queues(const QueueSettings &wanted, bool reopens_port)
{
	lock_.assert_held();
	auto queues = TRY(build_queues(wanted));
	TRY(reopens_port || !filters_ ? reopen_port(wanted.mtu, *queues)
				      : filters_->move_to(queues->entrance()));
	aim_flows(*queues);
	put_in_charge(std::move(queues));
	return {};
}

// The port is opened anew as well, which is the stock driver's cure.
Status Interface::replace_stalled_queues()
{
	const RtnlGuard rtnl;
	const auto held = lock_.hold();
	if (!has_stalled_.exchange(false) || !queues_)
		return {};
	const Status replaced = replace_queues(settings_, true);
	if (!replaced)
		has_stalled_.store(true);
	return replaced;
}

void Interface::on_stall()
{
	if (!has_stalled_.exchange(true))
		parts_.card.on_stall();
}

void Interface::on_send_timeout()
{
	++statistics_.timeouts;
	on_stall();
}

Status Interface::open_port(u32 mtu, const Queues &queues)
{
	lock_.assert_held();
	auto filters = TRY(make<Filters>(*nic_, *port_, *netdev_));
	TRY(port_->configure(mtu, pause_));
	port_->announce_mtu(mtu);
	if (mac_ != mac_at(netdev_->perm_addr))
		port_->announce_mac(mac_);
	TRY(switch_modes({}, settings_));
	TRY(filters->start(queues.entrance(), mac_));
	TRY(parts_.vxlan.prepare(*port_));
	TRY(port_->open());
	aim_flows(queues);
	if (const Status filtered = filters->update(mac_); !filtered) {
		withdraw_flows();
		port_->close();
		return filtered;
	}

	filters_ = std::move(filters);
	if (vlans_ != decltype(vlans_){})
		have_vlans_changed_.store(true);
	are_filters_stale_ = !filter_vlans();
	link_watch_.run_now();
	upkeep_.run_after(upkeep_interval);
	return {};
}

void Interface::close_port()
{
	lock_.assert_held();
	netif_carrier_off(netdev_.get());
	tell_verbs();
	port_->close();
	filters_ = {};
	withdraw_flows();
}

// On a failure the port goes back to the queues in charge. If even that fails, recovery has to try.
Status Interface::reopen_port(u32 mtu, const Queues &queues)
{
	close_port();
	const Status opened = open_port(mtu, queues);
	if (!opened && !open_port(settings_.mtu, *queues_))
		on_stall();
	return opened;
}

Status Interface::change(const Coalescing &wanted)
{
	const auto held = lock_.hold();
	if (const Status moderated = queues_ ? queues_->moderate(wanted) : Status{}; !moderated) {
		(void)queues_->moderate(coalescing_);
		return moderated;
	}
	coalescing_ = wanted;
	return {};
}

Status Interface::change(const Pause &wanted)
{
	const auto held = lock_.hold();
	if (filters_)
		TRY(port_->configure(settings_.mtu, wanted));
	pause_ = wanted;
	return {};
}

Status Interface::change(const Classes &wanted)
{
	const auto held = lock_.hold();
	if (const Status set = port_ ? port_->set_classes(wanted) : Status{}; !set) {
		(void)port_->set_classes(classes());
		return set;
	}
	classes_ = wanted;
	return {};
}

Status Interface::write_link_choice(const LinkChoice &choice)
{
	eth::Ptys modes = TRY(port_->link_modes());
	return port_->set_link_modes(modes.set(eth::Ptys::allowed, choice.modes)
					     .set(eth::Ptys::skip_negotiation, choice.skips_negotiation));
}

Status Interface::change(const LinkChoice &wanted)
{
	const auto held = lock_.hold();
	TRY(port());
	TRY(write_link_choice(wanted));
	link_choice_ = wanted;
	return queues_ ? reopen_port(settings_.mtu, *queues_) : Status{};
}

Status Interface::change_mac(Mac mac)
{
	const auto held = lock_.hold();
	if (const Status filtered = filters_ ? filters_->update(mac) : Status{}; !filtered) {
		are_filters_stale_ = !filters_->update(mac_);
		return filtered;
	}
	mac_ = mac;
	if (port_)
		port_->announce_mac(mac);
	if (filters_)
		aim_flows(*queues_);
	tell_verbs();
	return {};
}

Status Interface::change_program(bpf_prog *program)
{
	QueueSettings wanted = settings_;
	wanted.runs_xdp = program != nullptr;
	TRY(change(wanted));
	// A program is freed only after the polls that may be running it.
	if (bpf_prog *old = program_.exchange(program))
		bpf_prog_put(old);
	return {};
}

const Statistics &Interface::fresh_statistics()
{
	const auto held = lock_.hold();
	if (port_)
		statistics_.read_all(*port_);
	return statistics_;
}

void Interface::tell_verbs()
{
	lock_.assert_held();
	if (nic_)
		nic_->adapter.port(parts_.port)
			.report({mac_, settings_.mtu, megabits_, netif_carrier_ok(netdev_.get())});
}

void Interface::on_port_event(PortNumber, PortEvent event)
{
	if (event != PortEvent::interface_changed)
		link_watch_.run_now();
}

// The event says only that it is time to ask.
void Interface::follow_link()
{
	const auto held = lock_.hold();
	if (!filters_)
		return;
	auto link = port_->link();
	is_link_stale_ = !link;
	if (!link)
		return;
	if (link->is_up == netif_carrier_ok(netdev_.get())) {
		if (link->is_up)
			netif_carrier_event(netdev_.get());
	} else if (link->is_up) {
		netdev_info(netdev_.get(), "the link is up, at %u Mb/s\n", link->megabits);
		netif_carrier_on(netdev_.get());
	} else {
		netdev_info(netdev_.get(), "the link is down\n");
		netif_carrier_off(netdev_.get());
	}
	megabits_ = link->megabits;
	tell_verbs();
}

void Interface::set_vlan(bool is_service_tag, u16 vlan, bool is_used)
{
	u32 &word = vlans_[is_service_tag][vlan / 32];
	if (is_used)
		__atomic_or_fetch(&word, 1U << vlan % 32, __ATOMIC_SEQ_CST);
	else
		__atomic_and_fetch(&word, ~(1U << vlan % 32), __ATOMIC_SEQ_CST);
	have_vlans_changed_.store(true);
	filtering_.run_after(vlan_delay);
}

// Only the filter is told. The port's table of 128 VLANs is for RoCE and for virtual functions (inferred).
Status Interface::filter_vlans()
{
	if (!have_vlans_changed_.exchange(false))
		return {};
	smp_mb();
	eth::VlanFilter filter;
	constexpr std::size_t words = std::tuple_size_v<VlanSet>;
	for (std::size_t index = 0; index < words; ++index)
		filter.dwords[words - 1 - index] = Be32{__atomic_load_n(&vlans_[0][index], __ATOMIC_RELAXED) |
							__atomic_load_n(&vlans_[1][index], __ATOMIC_RELAXED)};
	const Status filtered = port_->filter_vlans(filter);
	if (!filtered)
		have_vlans_changed_.store(true);
	return filtered;
}

void Interface::filter()
{
	const auto held = lock_.hold();
	if (!filters_)
		return;
	controller_changes_ = nic_->controller.changes();
	are_filters_stale_ = !filters_->update(mac_) || !filter_vlans();
}

// One command, unless an earlier one has failed.
void Interface::keep_up()
{
	const auto held = lock_.hold();
	if (!filters_)
		return;
	statistics_.read_frames(*port_);
	if (is_link_stale_)
		link_watch_.run_now();
	if (are_filters_stale_ || controller_changes_ != nic_->controller.changes())
		filtering_.run_now();
	upkeep_.run_after(upkeep_interval);
}

} // namespace ridge::net
