// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The NIC's QPs, and the paths that frames take between them and the ports.
#include "model/connectx/ethernet/nic.hpp"

#include "model/connectx/ethernet/raw_qp.hpp"
#include "model/connectx/ethernet/rss.hpp"

namespace ridge::model::connectx {

using eth::RssContext;
using Limits = eth::DeviceLimits;

Nic::Nic(const Surroundings &card, const Equipment &equipment) : card_(card), equipment_(equipment)
{
	EthernetPort::Owner &owner = *this;
	std::vector<ethernet::LinkEnd *> ends;
	for (u8 number = 1; number <= card.spec.node.ports; ++number)
		ends.push_back(&ports_.emplace_back(card.monitor, owner, number, equipment.speeds));
	card.network.add_card(std::move(ends));
	card.adapter.use_roce(roce_);
}

void Nic::add_commands(CommandTable &table)
{
	add_port_commands(table);
	add_steering_commands(table);
	add_management_commands(table);
	if (offers(Limits::update_qp))
		table.add(Opcode::update_qp, while_open, [this](Command &command) { update_qp(command); });
}

void Nic::start(Hca &hca, Steering::Mode mode)
{
	hca_ = &hca;
	steering_ = std::make_unique<Steering>(mode, hca, ports_.size(), card_.spec.limits);
}

void Nic::stop()
{
	for (EthernetPort &each : ports_)
		each.reset();
	requests_.clear();
	roce_.reset();
	vxlan_port_ = 0;
	steering_.reset();
	hca_ = nullptr;
}

std::optional<std::vector<MulticastMember>> Nic::managed_members(u8 number, const Gid &group)
{
	if (!steering_ || steering_->mode() != Steering::Mode::managed)
		return std::nullopt;
	return steering_->rules().members(number, group);
}

std::optional<std::vector<MulticastMember>> Nic::steer_datagram(u8 number, QpNumber qp,
								std::span<const u8> payload)
{
	if (!steering_ || steering_->mode() != Steering::Mode::managed)
		return std::nullopt;
	return steering_->rules().matching(number, qp, payload);
}

QpMaker Nic::raw_qp_maker(const hw::QpContext &context)
{
	return [this, context](QpParts &&parts) {
		return std::make_unique<RawQp>(std::move(parts), *this, context);
	};
}

// A program may take an attached QP through RESET.
void Nic::add(RawQp &qp)
{
	if (steering_->names(qp.number()))
		card_.monitor.lapse(Rule::steering_mode, "QP %#x starts while steering still names it",
				    raw(qp.number()));
	qps_[qp.number()] = &qp;
}

void Nic::remove(const RawQp &qp)
{
	qps_.erase(qp.number());
}

RawQp *Nic::find(QpNumber number) const
{
	const auto found = qps_.find(number);
	return found == qps_.end() ? nullptr : found->second;
}

RawQp *Nic::find_receiver(QpNumber number, u8 on_port) const
{
	RawQp *qp = find(number);
	return qp && qp->can_receive() && (qp->attributes().path.port == on_port || roce_.merges_ports())
		       ? qp
		       : nullptr;
}

void Nic::check_ready(QpNumber number, const QpAttributes &attributes)
{
	const EthernetPort &own = port(attributes.path.port);
	const RawQp *qp = find(number);
	if (!qp)
		return roce_.check_ready(number, attributes);
	if (own.settings.type == PortType::infiniband)
		refuse(Rule::link_type, Status::bad_parameter,
		       "QP %#x is for Ethernet, and port %u is InfiniBand", raw(number), own.number());
	if (const auto rss = qp->rss())
		check_rss(number, *rss);
}

void Nic::check_rss(QpNumber number, const RssContext &rss)
{
	const u32 log_qps = rss.get(RssContext::log_qps);
	if (log_qps > card_.spec.limits.get(Limits::log_max_rss_table) && offers(Limits::log_max_rss_table))
		refuse(Rule::rss_range, Status::bad_parameter, "QP %#x spreads over 2^%u QPs", raw(number),
		       log_qps);

	const auto require_member = [&](u32 member) {
		const RawQp *qp = find(QpNumber{member});
		if (!qp || qp->rss())
			refuse(Rule::rss_range, Status::bad_parameter,
			       "QP %#x spreads to %#x, which is no raw QP", raw(number), member);
	};
	std::set firsts{rss.get(RssContext::first_qp)};
	if (rss.get(RssContext::udp_ipv4) || rss.get(RssContext::udp_ipv6))
		firsts.insert(rss.get(RssContext::first_udp_qp));
	require_member(raw(rss.get(RssContext::default_qp)));
	for (const QpNumber first : firsts) {
		for (u32 index = 0; index < 1U << log_qps; ++index)
			require_member(raw(first) + index);
		// Linux aligns the range to its count of rings, which need not be a power of two.
		if (raw(first) % (1U << log_qps) != 0)
			card_.monitor.lapse(Rule::rss_range, "QP %#x: its range of 2^%u QPs starts at %#x",
					    raw(number), log_qps, raw(first));
	}
}

void Nic::update_qp(Command &command)
{
	const QpNumber number = command.modifier(hw::QpModifier::qp);
	const auto update = command.read_mailbox<eth::QpUpdate>();
	RawQp *qp = find(number);
	if (!qp)
		refuse(Status::bad_qp_state, "there is no raw QP %#x", raw(number));
	qp->update(update);
}

// The card looks for a local receiver by the MAC in the WQE, and never by the frame's own.
void Nic::send(const RawQp &sender, const SendRequest &request, const Frame &frame)
{
	const u8 own = sender.attributes().path.port;
	EthernetPort &exit = sender.attributes().roce.stays_on_port ? port(own) : roce_.cable_of(own);
	const bool stays =
		request.force_loopback || (offers(Limits::unicast_loopback) &&
					   steering_->is_local(exit.number(), request.loopback_mac));
	card_.network.report(frame);
	deliver(exit.number(), steering_->watchers_of_sent(exit.number(), frame), frame, false, nullptr);
	if (!stays)
		exit.send(frame);
	if (stays || ethernet::is_multicast(request.loopback_mac)) {
		++frames_looped_back_;
		exit.count_loopback(frame);
		distribute(exit.number(), frame, false, &sender);
	}
}

void Nic::frame_arrived(EthernetPort &port, const Frame &frame, bool bad_fcs)
{
	if (bad_fcs || !roce_.take(port, frame))
		distribute(port.number(), frame, bad_fcs, nullptr);
}

std::optional<ethernet::Tunnel> Nic::tunnel_in(u8 number, const Frame &frame)
{
	return ethernet::Tunnel::find(frame, port(number).settings.parses_vxlan ? vxlan_port_ : 0);
}

void Nic::distribute(u8 number, const Frame &frame, bool bad_fcs, const RawQp *sender)
{
	const bool is_echo = ethernet::is_multicast(ethernet::destination_of(frame));
	const auto members = steering_->receivers(number, frame, tunnel_in(number, frame).has_value());
	frames_unclaimed_ += !deliver(number, members, frame, bad_fcs, is_echo ? sender : nullptr);
}

bool Nic::deliver(u8 number, const std::vector<MulticastMember> &members, const Frame &frame, bool bad_fcs,
		  const RawQp *echo_of)
{
	const auto tunnel = members.empty() ? std::nullopt : tunnel_in(number, frame);
	bool claimed = false;
	for (const MulticastMember &member : members) {
		controller_frames_ += member.qp == controller_qp;
		RawQp *qp = find_receiver(member.qp, number);
		u32 hash = 0;
		if (const auto rss = qp ? qp->rss() : std::nullopt) {
			const RssChoice choice = spread(
				*rss, tunnel && rss->get(RssContext::tunnel_headers) ? tunnel->inner : frame);
			qp = find_receiver(choice.qp, number);
			hash = choice.hash;
			++frames_spread_;
		}
		if (!qp || (echo_of && (qp->shuns(*echo_of) || (member.block_loopback && qp == echo_of))))
			continue;
		qp->deliver(frame, tunnel, hash, bad_fcs);
		claimed = true;
	}
	return claimed;
}

void Nic::link_changed(EthernetPort &port)
{
	card_.host.raise(
		PortEvent{port.speed() ? PortEvent::Kind::active : PortEvent::Kind::down, port.number()});
}

} // namespace ridge::model::connectx
