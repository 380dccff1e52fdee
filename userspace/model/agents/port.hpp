// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One end of a link: its state, and what the subnet manager has told it.
#pragma once

#include "model/agents/identity.hpp"
#include "model/wire/packet.hpp"
#include "ridge/hw/ib/subnet.hpp"

namespace ridge::model {

class Port;

class PortOwner {
public:
	virtual ~PortOwner() = default;
	virtual void receive(Port &port, Packet &&packet) = 0;
	virtual void state_changed(Port &port, ib::PortState before) = 0;
	// Why a connected QP's request would get no answer here.
	virtual std::string why_silent(const Port & /*arrival*/, const Packet & /*request*/,
				       QpNumber /*sender*/) const
	{
		return "that port has no QPs";
	}
};

struct PortStatistics {
	struct Flow {
		u64 dwords = 0;
		u64 packets = 0;
		u64 unicast = 0;
		u64 multicast = 0;

		void count(const Packet &packet);
	};

	Flow transmitted;
	Flow received;
	u64 link_downed = 0;
	u64 receive_errors = 0;
	u64 relay_errors = 0;
	u64 transmit_discards = 0;
	u64 vl15_dropped = 0;
};

class Port {
public:
	Port(PortOwner &owner, u8 number, u64 guid, const NodeIdentity &identity);
	Port(const Port &) = delete;
	Port &operator=(const Port &) = delete;
	~Port();

	// Back to power-on, with the link off.
	void reset();

	// The link trains once both ends are cabled and switched on.
	void connect(Port &peer);
	void switch_on(bool on);
	// Takes the link down, and lets it train again if it can.
	void retrain();
	void set_state(ib::PortState state);

	PortOwner &owner() const { return owner_; }
	u8 number() const { return number_; }
	Port *peer() const { return peer_; }
	ib::PortState state() const { return info.get(ib::PortInfo::state); }
	bool link_is_up() const { return state() != ib::PortState::down; }
	ib::MellanoxPortInfo mellanox_info() const;

	u16 lid(u8 path_bits = 0) const { return info.get(ib::PortInfo::lid) | path_bits_of(path_bits); }
	u8 path_bits_of(u16 lid) const { return lid & ((1U << info.get(ib::PortInfo::lmc)) - 1); }
	bool has_lid(u16 wanted) const { return lid() != 0 && wanted == lid(path_bits_of(wanted)); }
	ib::Gid gid(u8 index) const;
	bool has_gid(const ib::Gid &wanted) const;
	// An index outside the table gives the invalid P_Key.
	u16 pkey(u16 index) const { return index < pkeys.size() ? pkeys[index].value() : 0; }

	// A generic trap that this port issues.
	ib::Mad trap(ib::Notice notice, u64 transaction) const;

	// Each counts the packet, or the reason for dropping it.
	bool admit_outgoing(const Packet &packet);
	bool admit_incoming(const Packet &packet);

	// Adds one to a saturating counter in PortInfo.
	template <class Field> void count_violation(Field field)
	{
		if (info.get(field) < Field::max)
			info.set(field, info.get(field) + 1);
	}

	ib::PortInfo info{};
	std::vector<Be16> pkeys;
	std::vector<Be64> guids;
	ib::SlToVlTable sl_to_vl{};
	std::array<ib::VlArbitrationBlock, 4> vl_arbitration{};
	PortStatistics statistics;
	bool disabled_by_manager = false;

private:
	bool ready() const { return switched_on_ && !disabled_by_manager; }
	void link_up();
	void link_down();

	PortOwner &owner_;
	u8 number_;
	u64 guid_;
	const NodeIdentity &identity_;
	Port *peer_ = nullptr;
	bool switched_on_ = false;
};

// PortInfo's code for a count of data lanes.
constexpr u8 vl_code(u8 data_vls)
{
	return data_vls > 8 ? 5 : std::bit_width(data_vls);
}

} // namespace ridge::model
