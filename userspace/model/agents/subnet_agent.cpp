// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/agents/subnet_agent.hpp"

namespace ridge::model {
namespace {

using ib::Attribute;
using ib::Mad;
using ib::MadStatus;
using ib::NodeInfo;
using ib::PhysicalState;
using ib::PortInfo;
using ib::PortState;

// What a Get with the wrong M_Key may see.
constexpr u8 mkey_hidden = 1, mkey_required = 2;

bool step_is_legal(PortState from, PortState to)
{
	if (to == PortState::armed || to == PortState::active)
		return from == to || raw(from) + 1 == raw(to);
	return to == PortState::unchanged || to == PortState::down;
}

bool is_valid(const PortInfo &wanted, const Port &port)
{
	return step_is_legal(port.state(), wanted.get(PortInfo::state)) &&
	       wanted.get(PortInfo::physical_state) <= PhysicalState::disabled &&
	       wanted.get(PortInfo::lid) < ib::first_multicast_lid &&
	       wanted.get(PortInfo::sm_lid) < ib::first_multicast_lid &&
	       wanted.get(PortInfo::neighbor_mtu) <= port.info.get(PortInfo::mtu_capability) &&
	       wanted.get(PortInfo::operational_vls) <= port.info.get(PortInfo::vl_capability);
}

void copy_settings(PortInfo &info, const PortInfo &wanted)
{
	const auto copy = [&](auto... fields) { (info.set(fields, wanted.get(fields)), ...); };
	copy(PortInfo::mkey, PortInfo::gid_prefix, PortInfo::lid, PortInfo::sm_lid,
	     PortInfo::mkey_lease_period, PortInfo::mkey_protection, PortInfo::lmc, PortInfo::sm_sl,
	     PortInfo::vl_high_limit, PortInfo::vl_stall_count, PortInfo::head_of_queue_life,
	     PortInfo::mkey_violations, PortInfo::pkey_violations, PortInfo::qkey_violations,
	     PortInfo::subnet_timeout, PortInfo::error_thresholds);

	// In the rest, zero means "no change".
	const auto update = [&](auto field, u8 value) {
		if (value)
			info.set(field, value);
	};
	const auto enable = [&](auto field, auto supported) {
		update(field, wanted.get(field) & info.get(supported));
	};
	update(PortInfo::neighbor_mtu, wanted.get(PortInfo::neighbor_mtu));
	update(PortInfo::operational_vls, wanted.get(PortInfo::operational_vls));
	enable(PortInfo::width_enabled, PortInfo::width_supported);
	enable(PortInfo::speed_enabled, PortInfo::speed_supported);
	enable(PortInfo::extended_speed_enabled, PortInfo::extended_speed_supported);
	if (wanted.get(PortInfo::extended_speed_enabled) == ib::extended_speed::disable)
		info.set(PortInfo::extended_speed_enabled, 0);
}

void change_state(Port &port, const PortInfo &wanted)
{
	const PhysicalState physical = wanted.get(PortInfo::physical_state);
	const PortState state = wanted.get(PortInfo::state);
	if (physical != PhysicalState::unchanged)
		port.disabled_by_manager = physical == PhysicalState::disabled;
	if (physical != PhysicalState::unchanged || state == PortState::down)
		port.retrain();
	else if (state != PortState::unchanged)
		port.set_state(state);
}

template <class Block> u32 changed_entries(const Block &before, const Block &after)
{
	u32 changed = 0;
	for (std::size_t i = 0; i < before.size(); ++i)
		changed |= u32{before[i] != after[i]} << i;
	return changed;
}

// One MAD on its way through the agent.
class Exchange {
public:
	Exchange(Node &node, Port &arrival, Mad &mad)
		: node_(node), arrival_(arrival), own_(node.is_switch() ? *node.port(0) : arrival), mad_(mad),
		  modifier_(mad.get(Mad::modifier))
	{
	}

	bool check_mkey()
	{
		const u64 mkey = own_.info.get(PortInfo::mkey);
		if (mkey == 0 || mkey == mad_.get(Mad::mkey))
			return true;

		const u8 protection = own_.info.get(PortInfo::mkey_protection);
		hide_mkey_ = protection == mkey_hidden;
		if (!is_set(mad_) && protection < mkey_required)
			return true;
		own_.count_violation(PortInfo::mkey_violations);
		return false;
	}

	MadStatus serve()
	{
		switch (mad_.get(Mad::attribute)) {
		case Attribute::node_description:
			return read_only(node_description());
		case Attribute::node_info:
			return read_only(node_info());
		case Attribute::port_info:
			return port_info();
		case Attribute::mellanox_port_info:
			return mellanox_port_info();
		case Attribute::guid_info:
			return guid_table();
		case Attribute::pkey_table:
			return pkey_table();
		case Attribute::sl_to_vl_table:
			return sl_to_vl_table();
		case Attribute::vl_arbitration_table:
			return vl_arbitration_table();
		default:
			return node_.access_own_attribute(mad_);
		}
	}

private:
	template <class T> MadStatus read_only(const T &attribute)
	{
		mad_.set(Mad::data<T>, attribute);
		return is_set(mad_) ? MadStatus::unsupported_attribute : MadStatus::ok;
	}

	// To an adapter, port 0 is the one that the MAD came in by.
	Port *addressed_port() const
	{
		const u8 number = modifier_;
		return number ? node_.port(number) : &own_;
	}

	// An adapter's tables belong to the port that the MAD came in by.
	Port *table_port(u8 number) const { return node_.is_switch() ? node_.port(number) : &own_; }

	ib::NodeDescription node_description() const
	{
		ib::NodeDescription text{};
		node_.description.copy(text.data(), text.size());
		return text;
	}

	NodeInfo node_info() const
	{
		const NodeIdentity &identity = node_.identity();
		return NodeInfo{}
			.set(NodeInfo::base_version, Mad::current_version)
			.set(NodeInfo::class_version, Mad::current_version)
			.set(NodeInfo::type, node_.type())
			.set(NodeInfo::ports, identity.ports)
			.set(NodeInfo::system_image_guid, node_.system_image_guid)
			.set(NodeInfo::node_guid, identity.guid)
			.set(NodeInfo::port_guid, own_.guids.front().value())
			.set(NodeInfo::pkeys, identity.pkeys)
			.set(NodeInfo::device_id, identity.device_id)
			.set(NodeInfo::revision, identity.revision)
			.set(NodeInfo::local_port, arrival_.number())
			.set(NodeInfo::vendor, ib::mellanox_oui);
	}

	MadStatus port_info()
	{
		Port *port = addressed_port();
		if (!port)
			return MadStatus::invalid_value;

		const PortInfo wanted = mad_.get(Mad::data<PortInfo>);
		const bool valid = !is_set(mad_) || is_valid(wanted, *port);
		if (is_set(mad_) && valid)
			set_port_info(*port, wanted);

		PortInfo info = port->info;
		info.set(PortInfo::local_port, arrival_.number());
		if (hide_mkey_)
			info.set(PortInfo::mkey, 0);
		mad_.set(Mad::data<PortInfo>, info);
		return valid ? MadStatus::ok : MadStatus::invalid_value;
	}

	// A Set changes nothing: a port that can run FDR10 always offers it.
	MadStatus mellanox_port_info()
	{
		const Port *port = addressed_port();
		if (!port)
			return MadStatus::invalid_value;
		mad_.set(Mad::data<ib::MellanoxPortInfo>, port->mellanox_info());
		return MadStatus::ok;
	}

	void set_port_info(Port &port, const PortInfo &wanted)
	{
		const auto differs = [&](auto field) { return port.info.get(field) != wanted.get(field); };
		const PortEvent event{
			.kind = PortEvent::Kind::port_info,
			.port = port.number(),
			.lid_changed = differs(PortInfo::lid),
			.gid_prefix_changed = differs(PortInfo::gid_prefix),
			.sm_lid_changed = differs(PortInfo::sm_lid),
			.sm_sl_changed = differs(PortInfo::sm_sl),
			.client_reregister = wanted.get(PortInfo::client_reregister),
			.lid = wanted.get(PortInfo::lid),
			.sm_lid = wanted.get(PortInfo::sm_lid),
			.sm_sl = wanted.get(PortInfo::sm_sl),
			.gid_prefix = wanted.get(PortInfo::gid_prefix),
		};
		copy_settings(port.info, wanted);
		if (event.lid_changed || event.gid_prefix_changed || event.sm_lid_changed ||
		    event.sm_sl_changed || event.client_reregister)
			node_.port_changed(event);
		// A switch's port 0 has no link.
		if (port.number() != 0)
			change_state(port, wanted);
	}

	template <class Block>
	MadStatus watched_table(PortEvent::Kind kind, const Port &port,
				std::span<typename Block::value_type> table, u32 block)
	{
		Mad before = Mad{}.set(Mad::method, ib::Method::get);
		access_block<Block>(before, table, block);
		const MadStatus status = access_block<Block>(mad_, table, block);
		const u32 changed = changed_entries(before.get(Mad::data<Block>), mad_.get(Mad::data<Block>));
		if (status == MadStatus::ok && changed)
			node_.port_changed({.kind = kind,
					    .port = port.number(),
					    .block = block,
					    .changed_entries = changed});
		return status;
	}

	MadStatus guid_table()
	{
		// The first GUID is the manufacturer's.
		if (modifier_ == 0)
			mad_.set(Mad::data<Be64>, own_.guids.front());
		return watched_table<ib::GuidBlock>(PortEvent::Kind::guid_table, own_, own_.guids, modifier_);
	}

	MadStatus pkey_table()
	{
		Port *port = table_port(modifier_ >> 16);
		if (!port)
			return MadStatus::invalid_value;
		return watched_table<ib::PkeyBlock>(PortEvent::Kind::pkey_table, *port, port->pkeys,
						    static_cast<u16>(modifier_));
	}

	// A switch keeps one table for each output port, whatever the input port.
	MadStatus sl_to_vl_table()
	{
		Port *port = table_port(modifier_);
		if (!port)
			return MadStatus::invalid_value;
		if (is_set(mad_)) {
			port->sl_to_vl = mad_.get(Mad::data<ib::SlToVlTable>);
			node_.port_changed({.kind = PortEvent::Kind::sl_to_vl_table,
					    .port = port->number(),
					    .sl_to_vl = port->sl_to_vl.get(ib::SlToVlTable::lanes)});
		}
		mad_.set(Mad::data<ib::SlToVlTable>, port->sl_to_vl);
		return MadStatus::ok;
	}

	MadStatus vl_arbitration_table()
	{
		Port *port = table_port(modifier_);
		const u32 block = (modifier_ >> 16) - 1;
		if (!port || block >= port->vl_arbitration.size())
			return MadStatus::invalid_value;
		return access_block<ib::VlArbitrationBlock>(mad_, port->vl_arbitration[block], 0);
	}

	Node &node_;
	Port &arrival_;
	Port &own_; // the port that holds the keys
	Mad &mad_;
	u32 modifier_;
	bool hide_mkey_ = false;
};

} // namespace

std::optional<MadStatus> run_subnet_agent(Node &node, Port &arrival, Mad &mad, bool check_mkey)
{
	Exchange exchange{node, arrival, mad};
	if (check_mkey && !exchange.check_mkey())
		return std::nullopt;
	return exchange.serve();
}

} // namespace ridge::model
