// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/qp.hpp"

#include "core/adapter.hpp"

namespace ridge::inline core {
namespace {

QpEvent event_of(hw::EventType type)
{
	switch (type) {
	case hw::EventType::path_migrated:
		return QpEvent::path_migrated;
	case hw::EventType::path_migration_failed:
		return QpEvent::path_migration_failed;
	case hw::EventType::communication_established:
		return QpEvent::communication_established;
	case hw::EventType::send_queue_drained:
		return QpEvent::send_queue_drained;
	case hw::EventType::last_wqe_reached:
		return QpEvent::last_wqe_reached;
	case hw::EventType::qp_invalid_request:
		return QpEvent::invalid_request;
	case hw::EventType::qp_access_error:
		return QpEvent::access_error;
	default:
		return QpEvent::fatal;
	}
}

} // namespace

Status Qp::prepare(const QpSpec &spec, QueueMemory &memory)
{
	spec_ = spec;
	TRY(take_number());
	ring_ = TRY(memory.ring(spec.geometry.bytes, spec.pd, Rings::Writer::driver));
	send_record_ = TRY(memory.record(RecordUse::send));
	receive_record_ =
		TRY(memory.record(spec.has_receive_queue() ? RecordUse::receive : RecordUse::idle_receive));
	return {};
}

Status Qp::take_number()
{
	const Capabilities &can = adapter_.capabilities;
	std::optional<QpNumber> chosen = spec_.chosen_number;
	if (spec_.is_special())
		port_.store(spec_.special_port);
	if (spec_.is_special() && !spec_.is_for_roce_v2) {
		const u32 first = raw(can.first_special_qp) + (spec_.kind == QpKind::gsi ? max_ports : 0);
		chosen = QpNumber{first + spec_.special_port - 1};
	}

	// With BlueFlame, bits 6 and 7 of a raw QP's number would ask for a tag (rule 46).
	constexpr u32 untagged_numbers = 1 << 6, period = 1 << 8;
	ObjectTable<QpNumber> &qps = adapter_.numbers.qps;
	if (chosen)
		entry_ = TRY(qps.back(*chosen));
	else
		entry_ = TRY(spec_.kind == QpKind::raw ? qps.take_early(untagged_numbers, period)
						       : qps.take());
	number_ = QpNumber{raw(*entry_) | (spec_.kind == QpKind::xrc_target ? can.xrc.target_qp_bit : 0)};
	return {};
}

// This fails with EBUSY for a second QP with a number that was not handed out.
Status Qp::start()
{
	const EventSources sources = adapter_.interrupts().sources();
	quarantine_ = adapter_.events.quarantine(sources);
	subscription_ = TRY(adapter_.events.subscribe({Subject::qp, raw(number_), sources}, *this));
	return {};
}

void Qp::stop()
{
	subscription_ = {};
	open_port_ = {};
	live_ = {};
}

Status Qp::move(QpState from, QpState to, const QpSettings &settings)
{
	// After a reset the user may reuse its buffers, so that is a teardown, and fences the card if it
	// fails.
	if (to == QpState::reset) {
		live_ = {};
		holdings_ = {};
	} else {
		TRY(tell_card(from, to, settings));
	}
	remember(to, settings);

	// A port's link is up only while its QP0 can receive, since a subnet manager expects answers at once.
	if (to == QpState::reset || to == QpState::error)
		open_port_ = {};
	if (to == QpState::ready_to_receive && spec_.kind == QpKind::smi)
		open_port_ = adapter_.port(port()).open();
	return {};
}

Status Qp::tell_card(QpState from, QpState to, const QpSettings &settings)
{
	// A QP has no port before it has left the reset state.
	const PortNumber on_port = max(settings.port.value_or(port()), 1);
	const bool gets_ready = from == QpState::init && to == QpState::ready_to_receive;
	EthernetHoldings taken = TRY(take_holdings(on_port, gets_ready, settings));
	if ((taken.mac || taken.own_counters) && !holdings_)
		holdings_ = TRY(make<EthernetHoldings>());
	const QpChange change{
		.spec = spec_,
		.number = number_,
		.ring = ring_.place(),
		.send_record = send_record_,
		.receive_record = receive_record_,
		.given = settings,
		.from = from,
		.to = to,
		.port = on_port,
		.access = settings.access.value_or(access_),
		.responder_reads = settings.responder_reads.value_or(responder_reads_),
		.peer = settings.peer.value_or(peer_),
		.taken = taken,
		.shared_counters = adapter_.port(on_port).counters(),
	};
	const Status done = transition_qp(adapter_.firmware, adapter_.chip.qps, change);
	// On a dead card the data path does the flushing.
	const bool needs_no_card = to == QpState::error && adapter_.firmware.is_fenced();
	if (!done && !needs_no_card)
		return done;
	if (!live_)
		live_ = Undo{adapter_.firmware, adapter_.chip.qps.reset(number_)};

	if (taken.mac) {
		holdings_->mac = std::move(taken.mac);
		holdings_->vlan = std::move(taken.vlan);
	}
	if (taken.own_counters)
		holdings_->own_counters = std::move(taken.own_counters);
	return {};
}

// A path has the MAC and the VLAN of its source GID. A UD QP has the port's MAC for all its datagrams.
Result<EthernetHoldings> Qp::take_holdings(PortNumber number, bool gets_ready,
					   const QpSettings &settings) const
{
	Port &port = adapter_.port(number);
	EthernetHoldings taken;
	if (!port.capabilities().is_ethernet())
		return taken;

	if (const auto route = settings.path ? settings.path->ethernet : std::nullopt) {
		taken.mac = TRY(port.addresses().hold_mac(route->source));
		if (route->vlan)
			taken.vlan = TRY(port.addresses().hold_vlan(*route->vlan));
	} else if (gets_ready && spec_.kind == QpKind::ud) {
		taken.mac = TRY(port.addresses().hold_mac(port.interface().mac));
	}
	if (gets_ready && spec_.blocks_loopback && port.counters() &&
	    adapter_.capabilities.ethernet.checks_loopback_source)
		taken.own_counters = TRY(adapter_.traffic()->take(number));
	return taken;
}

void Qp::remember(QpState to, const QpSettings &settings)
{
	state_ = to;
	if (to == QpState::reset || to == QpState::init)
		owes_last_wqe_event_.store(to == QpState::init && spec_.srq);
	access_ = static_cast<u16>(settings.access.value_or(access_));
	peer_ = settings.peer.value_or(peer_);
	responder_reads_ = settings.responder_reads.value_or(responder_reads_);
	if (settings.port)
		port_.store(*settings.port);
	if (settings.alternate)
		alternate_port_.store(settings.alternate->path.port);
}

Status Qp::query(QpReport &report)
{
	if (!live_)
		return {};
	TRY(query_qp(adapter_.firmware, adapter_.chip.qps, number_, report));
	// The card may have moved the QP to an error state by itself.
	state_ = report.state;
	// Before RTR, some chips have not been told the port.
	if (state_ == QpState::init)
		report.settings.port = port();
	if (!spec_.is_connected()) {
		report.settings.path.reset();
		report.settings.alternate.reset();
	}
	return {};
}

void Qp::announce(QpEvent event)
{
	if (event == QpEvent::path_migrated)
		port_.store(alternate_port_.load());
	if (event == QpEvent::last_wqe_reached)
		owes_last_wqe_event_.store(false);
	listener_.on_qp_event(event);
}

void Qp::on_event(const hw::Eqe &event)
{
	announce(event_of(event.get(hw::Eqe::type)));
}

// A user with an SRQ waits for this before it destroys the QP.
void Qp::on_card_dead()
{
	if (owes_last_wqe_event_.load())
		announce(QpEvent::last_wqe_reached);
}

} // namespace ridge::inline core
