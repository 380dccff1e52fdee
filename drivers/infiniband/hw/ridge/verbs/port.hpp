// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One InfiniBand port: its attributes, and the events that its consumers hear.
#pragma once

#include "firmware/adapter.hpp"
#include "verbs/traps.hpp"

namespace ridge::verbs {

class Port final : public EventListener, Pinned {
public:
	Port(ib_device &device, Adapter &adapter, PortNumber number);

	~Port();

	void start();
	// Passes the port's events on to consumers, unless it does so already.
	Status listen();
	void stop_listening() { subscription_ = {}; }

	// The link is up while this is held. Only the port's QP0 asks for it.
	struct Link {};
	using Opened = Lease<Port, Link>;
	Opened open();

	Status query(ib_port_attr &attributes);
	void describe(ib_port_immutable &immutable) const;
	Result<ib_gid> gid(int index) const;
	Result<u16> pkey(u16 index) const;
	Status modify(int mask, const ib_port_modify &change);

	u8 encode_rate(u8 static_rate) const;
	u8 decode_rate(u8 code) const;
	u8 lane_of(u8 service_level) const;

	// Around a subnet manager's Set: what it is about to change, and then the events that it amounts to.
	u16 lid_before(const hw::ib::Mad &set);
	void note_set(const hw::ib::Mad &set, u16 previous_lid);

	TrapForwarder &traps() { return traps_; }

	void on_event(const hw::Eqe &event) override;

private:
	friend Opened;
	void take_back(Link);

	const PortCapabilities &capabilities() const { return adapter_.capabilities.port(number_); }
	Result<ib_port_speed> speed_of(const hw::ib::PortInfo &info) const;
	void on_management_event(const hw::Eqe &event);
	void announce(ib_event_type type, bool happened = true) const;

	ib_device &device_;
	Adapter &adapter_;
	const PortNumber number_;
	bool is_open_ = false;

	Relaxed<u32> link_rate_;	      // In multiples of 2.5 Gb/s, as last queried.
	Relaxed<u64> lanes_;		      // An SlToVlTable.
	Mutex<"ridge.port"> capability_lock_; // Serialises changes to the capability mask.
	TrapForwarder traps_;
	EventRouter::Subscription subscription_;
};

} // namespace ridge::verbs
