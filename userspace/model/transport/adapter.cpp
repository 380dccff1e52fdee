// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/transport/adapter.hpp"

#include <unordered_map>

#include "model/transport/connected_qp.hpp"
#include "model/transport/datagram_qp.hpp"
#include "model/transport/silence.hpp"

namespace ridge::model {

using ib::PortInfo;
using ib::PortState;

// The node at the end of the cables: it hands each packet to its QP.
struct Adapter::State final : Node {
	State(Monitor &monitor, Host &host, Fabric &fabric, const NodeIdentity &identity)
		: Node(ib::NodeType::adapter, identity), station{monitor, host, fabric, *this}
	{
	}

	QueuePair *find(QpNumber number) const
	{
		const auto found = qps.find(number);
		return found == qps.end() ? nullptr : found->second.get();
	}

	SharedQueue *find(SrqNumber number) { return station.find(number); }

	std::optional<SpecialRole> role_of(QpNumber number) const
	{
		for (const auto &[type, first] : special_qps)
			if (const u32 index = raw(number) - raw(first); index < identity().ports)
				return SpecialRole{type, static_cast<u8>(index + 1)};
		return std::nullopt;
	}

	QueuePair *destination_of(const Port &arrival, const Packet &packet) const
	{
		const QpNumber number = packet.destination_qp();
		if (number != ib::smi_qp && number != ib::gsi_qp)
			return role_of(number) ? nullptr : find(number);
		const auto first = special_qps.find(number == ib::smi_qp ? SpecialQp::smi : SpecialQp::gsi);
		return first == special_qps.end() ? nullptr
						  : find(QpNumber{raw(first->second) + arrival.number() - 1});
	}

	static bool is_addressed_to(const Port &arrival, const Packet &packet)
	{
		// The Ethernet port has checked the addresses.
		if (packet.envelope)
			return packet.destination_qp() != ib::smi_qp;
		if (packet.destination_qp() == ib::smi_qp && packet.dlid() == ib::permissive_lid)
			return true;
		return packet.dlid() == arrival.lid(arrival.path_bits_of(packet.dlid())) &&
		       (!packet.has_grh() || arrival.has_gid(packet.grh.get(ib::Grh::dgid)));
	}

	void receive(Port &arrival, Packet &&packet) override
	{
		++station.counters.packets_received;
		station.counters.bytes_received += packet.payload.size();
		if (packet.on_management_lane() != (packet.destination_qp() == ib::smi_qp))
			return;

		if (packet.envelope ? ethernet::is_multicast(packet.envelope->destination)
				    : ib::is_multicast(packet.dlid()))
			receive_multicast(arrival, packet);
		else if (QueuePair *qp = destination_of(arrival, packet);
			 qp && is_addressed_to(arrival, packet) && !is_steered(arrival, packet))
			qp->receive(arrival, packet);
	}

	bool is_steered(Port &arrival, const Packet &packet) const
	{
		if (packet.envelope || packet.bth.get(ib::Bth::transport) != ib::Transport::ud)
			return false;
		const auto members = station.host.steer_datagram(arrival.number(), packet.destination_qp(),
								 packet.payload);
		for (const MulticastMember &member : members.value_or(std::vector<MulticastMember>{}))
			if (QueuePair *qp = find(member.qp))
				qp->receive(arrival, packet);
		return members.has_value();
	}

	void receive_multicast(Port &arrival, const Packet &packet)
	{
		if (!packet.has_grh() || packet.destination_qp() != ib::multicast_qp ||
		    packet.bth.get(ib::Bth::transport) != ib::Transport::ud)
			return;
		const bool is_echo =
			packet.envelope ? packet.envelope->is_echo : arrival.has_lid(packet.slid());
		const QueuePair *sender = is_echo ? find(packet.deth.get(ib::Deth::source_qp)) : nullptr;
		for (const MulticastMember &member :
		     station.host.multicast_members(arrival.number(), packet.grh.get(ib::Grh::dgid)))
			if (QueuePair *qp = find(member.qp); qp && !(sender && shuns(*qp, member, *sender)))
				qp->receive(arrival, packet);
	}

	// Ethernet has no LIDs to know a QP's own packets by, so there the card compares counter sets.
	static bool shuns(const QueuePair &receiver, const MulticastMember &member, const QueuePair &sender)
	{
		const QpAttributes &own = receiver.attributes();
		if (own.roce.shuns_own_counter)
			return own.counter_set == sender.attributes().counter_set;
		return member.block_loopback && &receiver == &sender;
	}

	std::string why_silent(const Port &arrival, const Packet &request, QpNumber sender) const override
	{
		const QueuePair *qp = destination_of(arrival, request);
		if (!qp)
			return "that port has no such QP, or it is in RESET";
		if (!is_addressed_to(arrival, request))
			return "that port does not have the GID in ah_attr";
		return model::why_silent(*qp, arrival, request, sender);
	}

	// Reaching init raises nothing.
	void state_changed(Port &port, PortState before) override
	{
		if (port.state() == PortState::active)
			port_changed({PortEvent::Kind::active, port.number()});
		else if (before == PortState::active)
			port_changed({PortEvent::Kind::down, port.number()});
	}

	void port_changed(const PortEvent &event) override
	{
		if (!resetting)
			station.host.raise(event);
	}

	Station station;
	std::map<SpecialQp, QpNumber> special_qps;
	std::unordered_map<QpNumber, std::unique_ptr<QueuePair>> qps;
	bool resetting = false;
};

Adapter::Adapter(Monitor &monitor, Host &host, Fabric &fabric, const NodeIdentity &identity)
	: state_(std::make_unique<State>(monitor, host, fabric, identity))
{
	fabric.add_node(state_->external_ports());
}

Adapter::~Adapter()
{
	state_->station.fabric.remove_node(state_->external_ports());
}

void Adapter::reset()
{
	state_->qps.clear();
	state_->station.srqs.clear();
	state_->station.errors.clear();
	state_->station.counter_sets.clear();
	state_->special_qps.clear();
	state_->resetting = true;
	state_->reset_management();
	state_->resetting = false;
}

void Adapter::open_port(u8 port)
{
	if (Port *found = state_->port(port))
		found->switch_on(true);
}

void Adapter::close_port(u8 port)
{
	if (Port *found = state_->port(port))
		found->switch_on(false);
}

bool Adapter::link_is_up(u8 port) const
{
	const Port *found = state_->port(port);
	return found && found->link_is_up();
}

void Adapter::configure_port(u8 port, const PortSettings &settings)
{
	Port *found = state_->port(port);
	if (!found)
		return;

	const NodeIdentity &identity = state_->identity();
	PortInfo &info = found->info;
	if (settings.capability_mask && settings.capability_mask != info.get(PortInfo::capability_mask)) {
		info.set(PortInfo::capability_mask, *settings.capability_mask);
		state_->station.report_local_change(*found, false);
	}
	if (settings.max_mtu)
		info.set(PortInfo::mtu_capability,
			 ib::mtu_code(std::clamp(*settings.max_mtu, ib::mtu_bytes(1), identity.max_mtu)));
	if (settings.data_vls)
		info.set(PortInfo::vl_capability,
			 vl_code(std::clamp<u8>(*settings.data_vls, 1, identity.data_vls)));
	if (settings.reset_qkey_violations)
		info.set(PortInfo::qkey_violations, 0);
}

void Adapter::set_description(std::string_view description)
{
	if (std::exchange(state_->description, description) != description)
		for (Port *port : state_->external_ports())
			state_->station.report_local_change(*port, true);
}

void Adapter::offload_checksums(bool enabled)
{
	state_->station.offloads_checksums = enabled;
}

void Adapter::use_roce(RoceLink &link)
{
	state_->station.roce = &link;
}

void Adapter::receive(u8 port, Packet &&packet)
{
	if (Port *arrival = state_->port(port))
		state_->station.fabric.loop_back(*arrival, std::move(packet));
}

TransportErrors &Adapter::errors(u8 port)
{
	return state_->station.errors[port];
}

CounterSet &Adapter::counter_set(u8 index)
{
	return state_->station.counter_sets[index];
}

void Adapter::set_system_image_guid(u64 guid)
{
	state_->system_image_guid = guid;
}

std::optional<MadBytes> Adapter::process_mad(u8 port, const MadBytes &request, const MadOptions &options)
{
	Port *arrival = state_->port(port);
	if (!arrival)
		return std::nullopt;

	const auto mad = std::bit_cast<ib::Mad>(request);
	// Drivers pass these on, take no reply, and log an error if one is discarded.
	if (mad.get(ib::Mad::method) == ib::Method::trap_repress) {
		++state_->station.counters.trap_represses;
		return request;
	}
	const auto reply = state_->answer(mad, *arrival, options.check_mkey);
	return reply ? std::optional{std::bit_cast<MadBytes>(*reply)} : std::nullopt;
}

void Adapter::set_special_qps(SpecialQp type, std::optional<QpNumber> first)
{
	if (first)
		state_->special_qps[type] = *first;
	else
		state_->special_qps.erase(type);
}

void Adapter::create_qp(QpNumber qp, const QpAttributes &attributes, std::unique_ptr<SendQueue> sends,
			std::unique_ptr<ReceiveQueue> receives, const QpMaker &make)
{
	QpParts parts{state_->station, qp, attributes, std::move(sends), std::move(receives)};
	if (make)
		state_->qps[qp] = make(std::move(parts));
	else if (is_reliable(attributes.service) || attributes.service == Service::uc)
		state_->qps[qp] = std::make_unique<ConnectedQp>(std::move(parts));
	else
		state_->qps[qp] = std::make_unique<DatagramQp>(std::move(parts), state_->role_of(qp));
}

void Adapter::modify_qp(QpNumber qp, QpState state, const QpAttributes &attributes)
{
	if (QueuePair *found = state_->find(qp))
		found->modify(state, attributes);
}

std::optional<QpStatus> Adapter::query_qp(QpNumber qp) const
{
	const QueuePair *found = state_->find(qp);
	return found ? std::optional{found->status()} : std::nullopt;
}

void Adapter::destroy_qp(QpNumber qp)
{
	state_->qps.erase(qp);
}

void Adapter::fail_qp(QpNumber qp)
{
	if (QueuePair *found = state_->find(qp))
		found->fail_soon();
}

SendQueue *Adapter::send_queue(QpNumber qp) const
{
	const QueuePair *found = state_->find(qp);
	return found ? found->send_queue() : nullptr;
}

ReceiveQueue *Adapter::receive_queue(QpNumber qp) const
{
	const QueuePair *found = state_->find(qp);
	return found ? found->receive_queue() : nullptr;
}

void Adapter::wake(QpNumber qp)
{
	if (QueuePair *found = state_->find(qp))
		found->hear_doorbell();
}

void Adapter::delay_sends(Duration delay)
{
	state_->station.send_delay = delay;
}

void Adapter::create_srq(SrqNumber srq, PdNumber pd, std::unique_ptr<ReceiveQueue> receives)
{
	state_->station.srqs[srq] = {pd, std::move(receives)};
}

void Adapter::arm_srq(SrqNumber srq, u32 limit)
{
	if (SharedQueue *found = state_->find(srq))
		found->limit = limit;
}

void Adapter::offer_to_xrc(SrqNumber srq, const XrcTarget &target)
{
	if (SharedQueue *found = state_->find(srq))
		found->xrc = target;
}

u32 Adapter::srq_limit(SrqNumber srq) const
{
	const SharedQueue *found = state_->find(srq);
	return found ? found->limit : 0;
}

void Adapter::destroy_srq(SrqNumber srq)
{
	state_->station.srqs.erase(srq);
}

ReceiveQueue *Adapter::receive_queue(SrqNumber srq) const
{
	const SharedQueue *found = state_->find(srq);
	return found ? found->receives.get() : nullptr;
}

} // namespace ridge::model
