// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One port: whether it is open, what its firmware's agent says of it, and who hears of its changes.
#pragma once

#include "core/agents.hpp"
#include "core/ethernet/addresses.hpp"
#include "core/ethernet/traffic.hpp"
#include "core/events/router.hpp"
#include "core/path.hpp"

namespace ridge::inline core {

class Adapter;

// What a chip contributes to its ports.
class PortHardware {
public:
	using SpecialQps = std::array<Undo, 2>;

	// The last step of bring-up: sets the special QPs aside and configures the ports.
	virtual Result<SpecialQps> prepare() = 0;
	virtual Status open(PortNumber port) = 0;
	// Empty if the cable leads to nothing that is switched on.
	virtual std::optional<LinkLayer> sense(PortNumber) { return std::nullopt; }
	virtual Status announce_description(const hw::ib::NodeDescription &) { return {}; }

protected:
	~PortHardware() = default;
};

// The first two are the card's own news. On Ethernet the last follows, once the interface has caught up.
enum class PortEvent : u8 {
	active,
	down,
	new_lid,
	new_gids,
	new_pkeys,
	clients_must_register,
	interface_changed
};

// What verbs need to know of an Ethernet port's interface.
struct InterfaceState {
	Mac mac;
	u32 mtu;
	u32 megabits;
	bool is_up; // And has a link.

	bool operator==(const InterfaceState &) const = default;
};

// Called with interrupts off.
class PortListener {
public:
	virtual void on_port_event(PortNumber port, PortEvent event) = 0;

protected:
	~PortListener() = default;
};

// Of one lane.
enum class LinkSpeed : u8 { sdr = 1, ddr = 2, qdr = 4, fdr10 = 8, fdr = 16, edr = 32 };

struct PortStatus {
	hw::ib::PortInfo info;
	LinkSpeed speed;
};

class Port final : EventListener, Pinned {
public:
	// The link is up while anybody holds one of these.
	struct Link {};
	using Opened = Lease<Port, Link>;
	// When it ends, the listener is not running and never runs again.
	using Subscription = Lease<Port, PortListener *>;

	Port(Adapter &adapter, PortNumber number) : adapter_(adapter), number_(number) {}
	~Port();
	Status start();

	PortNumber number() const { return number_; }
	const PortCapabilities &capabilities() const;

	// Empty if the firmware refuses. The card's other port is still of use then.
	Opened open();
	Result<Subscription> listen(PortListener &listener);

	Result<PortStatus> query();
	Result<hw::ib::Gid> gid(u32 index) const;
	Result<u16> pkey(u32 index) const;
	Status change_capabilities(u32 to_set, u32 to_clear, bool resets_qkey_violations);
	// Has the firmware's agent answer a MAD, and tells the listeners what that has changed.
	Status ask_agent(const MadOrigin &origin, const hw::ib::Mad &mad, hw::ib::Mad &answer);

	// Before QP1 sends. Without the table it uses lane 0, until a subnet manager sets one.
	void read_lanes();
	// These three work in any context.
	u8 lane_of(u8 service_level) const;
	u8 encode_rate(Rate rate) const;
	Rate decode_rate(u8 code) const;

	// The rest is for an Ethernet port. The last two work in any context.
	AddressTables &addresses() const { return *addresses_; }
	// The set of counters that its verbs share, if the card has any.
	const TrafficCounters::Set &counters() const { return counters_; }
	InterfaceState interface();
	void report(const InterfaceState &state);

private:
	friend Opened;
	friend Subscription;
	void take_back(Link);
	void take_back(PortListener *listener);
	void close();

	LinkSpeed speed_of(const hw::ib::PortInfo &info) const;
	u16 lid_before(const hw::ib::Mad &set);
	void note_set(const hw::ib::Mad &set, u16 previous_lid);
	void on_event(const hw::Eqe &event) override;
	void on_management_event(const hw::Eqe &event);
	void announce(PortEvent event, bool happened = true);

	Adapter &adapter_;
	const PortNumber number_;
	Relaxed<u32> link_rate_; // In multiples of 2.5 Gb/s, as last queried.
	Relaxed<u64> lanes_;	 // An SlToVlTable.

	Mutex<"ridge.port"> lock_; // Guards what follows, and the capability mask in the card.
	u32 openers_ = 0;
	bool is_open_ = false;

	Box<AddressTables> addresses_;
	TrafficCounters::Set counters_;
	SpinLock<"ridge.port.interface"> interface_lock_;
	InterfaceState interface_{};

	SpinLock<"ridge.port.listeners"> listeners_lock_;
	Listeners<PortListener> listeners_;
	EventRouter::Subscription subscription_;
};

} // namespace ridge::inline core
