// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The network interface of one Ethernet port.
//
// It outlives a reset of the card, with all that was configured on it. While the card is away, it has no
// carrier, and takes changes of its settings for later. It has queues only while it is up and the card is
// there.
//
// The RTNL lock serialises all calls but those that say otherwise. The work items cannot take that lock,
// since they are waited for under it. So whatever they use is changed under lock_ too.
#pragma once

#include "net/filters.hpp"
#include "net/rfs.hpp"
#include "net/statistics.hpp"
#include "net/vxlan.hpp"

namespace ridge::net {

class [[nodiscard]] RtnlGuard : Pinned {
public:
	RtnlGuard() { rtnl_lock(); }
	~RtnlGuard() { rtnl_unlock(); }
};

// What a port can do. It stays true across a reset.
struct PortFacts : EthernetCapabilities {
	Identity identity;
	u64 port_identity; // 0 if unknown.
	u32 max_depth;
	u32 max_queues;
	bool has_blueflame;
	bool can_wake;
	bool has_rules;
};

struct LinkChoice {
	u32 modes;
	bool skips_negotiation;

	bool operator==(const LinkChoice &) const = default;
};

class Interface final : PortListener, StallListener, Pinned {
public:
	struct Parts {
		PciFunction &pci;
		PortNumber port;
		devlink_port &devlink;
		Clock &clock;
		Vxlan &vxlan;
		StallListener &card;
	};

	static Interface &of(const net_device *netdev)
	{
		return *static_cast<Interface *>(*netdev_owner(netdev));
	}

	// These take the RTNL lock themselves.
	explicit Interface(const Parts &parts) : parts_(parts) {}
	~Interface();
	Status start(Nic &nic);
	Status attach(Nic &nic);
	void detach();
	Status replace_stalled_queues();

	Status open();
	void close();

	// A change that fails leaves all as it was, and traffic running.
	Status change(const QueueSettings &wanted);
	Status change(const Coalescing &wanted);
	Status change(const Pause &wanted);
	Status change(const LinkChoice &wanted);
	Status change(const Classes &wanted);
	Status change_mac(Mac mac);
	// It takes over the caller's reference.
	Status change_program(bpf_prog *program);

	// interface_flows.cpp, with steer_flow() and the last of the private ones.
	Status change_ntuples(const ethtool_rxnfc &request);
	Status query_ntuples(ethtool_rxnfc &query, u32 *locations);

	net_device &netdev() const { return *netdev_; }
	const PortFacts &can() const { return can_; }
	const Clock &clock() const { return parts_.clock; }
	const QueueSettings &settings() const { return settings_; }
	const Coalescing &coalescing() const { return coalescing_; }
	const Pause &pause() const { return pause_; }
	Classes classes() const { return classes_.value_or(Classes{}); }
	Vxlan &vxlan() const { return parts_.vxlan; }
	// Fails while the card is away.
	Result<EthernetPort *> port() const;
	// With what the card has counted until now.
	const Statistics &fresh_statistics();

	// These work in any context.
	const Statistics &statistics() const { return statistics_; }
	// They stay until the end of an RCU grace period. Null while there are none.
	Queues *queues() const { return __atomic_load_n(&in_charge_, __ATOMIC_ACQUIRE); }
	void refilter() { filtering_.run_now(); }
	void set_vlan(bool is_service_tag, u16 vlan, bool is_used);
	void on_send_timeout();
	Result<int> steer_flow(const sk_buff &skb, u16 queue, u32 flow_id);

private:
	using VlanSet = std::array<u32, VLAN_N_VID / 32>;

	void choose_defaults(Nic &nic);
	Status connect(Nic &nic);
	Status write_link_choice(const LinkChoice &choice);

	Result<Box<Queues>> build_queues(const QueueSettings &settings);
	Status start_traffic();
	void stop_traffic();
	Status switch_modes(const QueueSettings &from, const QueueSettings &to);
	Status replace_queues(const QueueSettings &wanted, bool reopens_port);
	void put_in_charge(Box<Queues> queues);
	Status declare_queues(u32 senders, u32 receivers);
	void assign_senders_to_cpus();

	Status open_port(u32 mtu, const Queues &queues);
	void close_port();
	Status reopen_port(u32 mtu, const Queues &queues);

	void on_port_event(PortNumber, PortEvent event) override;
	void on_stall() override;
	void follow_link();
	void filter();
	Status filter_vlans();
	void keep_up();
	void tell_verbs();

	RuleTarget target_in(const Queues &queues) const { return {*nic_, parts_.port, mac_, queues}; }
	void aim_flows(const Queues &queues);
	void withdraw_flows();
	void follow_flows();

	const Parts parts_;
	PortFacts can_{};
	Handle<net_device, free_netdev> netdev_;
	Queues *in_charge_ = nullptr;
	Relaxed<bpf_prog *> program_;
	Statistics statistics_;
	std::array<VlanSet, 2> vlans_{}; // Of 802.1Q and of 802.1ad. Each word is atomic.
	Relaxed<bool> have_vlans_changed_;
	Relaxed<bool> has_stalled_;

	QueueSettings settings_{};
	Coalescing coalescing_{};
	Pause pause_{.sends = true, .obeys = true};
	std::optional<LinkChoice> link_choice_;
	std::optional<Classes> classes_;

	Mutex<"ridge.net"> lock_; // Guards what follows, and the card's part of the statistics.
	Mac mac_ = 0;
	Nic *nic_ = nullptr;
	EthernetPort *port_ = nullptr;
	Box<Queues> queues_;
	Box<Filters> filters_; // While the port is open for traffic.
	Ntuples ntuples_;
	Box<Rfs> rfs_;
	u32 megabits_ = 0;
	bool is_link_stale_ = false;
	bool are_filters_stale_ = false;
	u32 controller_changes_ = 0;

	Work<"ridge.net.link", Interface> link_watch_{*this, &Interface::follow_link};
	Work<"ridge.net.filters", Interface> filtering_{*this, &Interface::filter};
	Work<"ridge.net.upkeep", Interface> upkeep_{*this, &Interface::keep_up};
	Work<"ridge.net.flows", Interface> flow_watch_{*this, &Interface::follow_flows};
	Port::Subscription link_events_;
	bool is_registered_ = false;
};

// dcb.cpp
void offer_dcb(Interface &interface);

// operations.cpp
void set_operations(Interface &interface);
// Turns the features that are built into the queues into settings.
QueueSettings with_features(QueueSettings settings, netdev_features_t features);

} // namespace ridge::net
