// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A queue pair as the card knows it: its number, its memory, its state and its events. Posting is its user's.
// Nine fit a page of their slab, with no byte to spare.
#pragma once

#include "core/port.hpp"
#include "core/qp_context.hpp"

namespace ridge::inline core {

enum class QpEvent : u8 {
	path_migrated,
	path_migration_failed,
	communication_established,
	send_queue_drained,
	last_wqe_reached,
	invalid_request,
	access_error,
	fatal,
};

// Called with interrupts off.
class QpListener {
public:
	virtual void on_qp_event(QpEvent event) = 0;

protected:
	~QpListener() = default;
};

class Qp final : EventListener, Pinned {
public:
	Qp(Adapter &adapter, QpListener &listener) : adapter_(adapter), listener_(listener) {}

	// Between these two the user sets the ring up. The card first hears of a QP when it leaves the reset
	// state.
	Status prepare(const QpSpec &spec, QueueMemory &memory);
	Status start();
	// Takes the QP from the card, and leaves its memory for the user to clean up after it.
	void stop();

	// The user serialises these three. `from` is state(), unless the user knows that the card has left
	// that.
	Status move(QpState from, QpState to, const QpSettings &settings);
	Status query(QpReport &report);
	void ring_through(UarIndex uar) { spec_.uar = uar; }

	QpNumber number() const { return number_; }
	const QpSpec &spec() const { return spec_; }
	QpState state() const { return state_; }
	const Ring &ring() const { return ring_; }
	const Record &send_record() const { return send_record_; }
	const Record &receive_record() const { return receive_record_; }
	// It works in any context, and follows a path's migration.
	PortNumber port() const { return port_.load(); }

private:
	Status take_number();
	Status tell_card(QpState from, QpState to, const QpSettings &settings);
	Result<EthernetHoldings> take_holdings(PortNumber number, bool gets_ready,
					       const QpSettings &settings) const;
	void remember(QpState to, const QpSettings &settings);
	void announce(QpEvent event);
	void on_event(const hw::Eqe &event) override;
	void on_card_dead() override;

	Adapter &adapter_;
	QpListener &listener_;
	QpSpec spec_{};
	QpNumber number_{};
	QpNumber peer_{};
	u16 access_ = 0;
	QpState state_ = QpState::reset;
	u8 responder_reads_ = 0;
	Relaxed<PortNumber> port_;
	Relaxed<PortNumber> alternate_port_;
	Relaxed<bool> owes_last_wqe_event_;

	ObjectTable<QpNumber>::Entry entry_;
	Ring ring_;
	Record send_record_;
	Record receive_record_;
	Box<EthernetHoldings> holdings_;
	EventRouter::Quarantine quarantine_;
	Undo live_;		 // Outside the reset state.
	Port::Opened open_port_; // QP0 keeps its port's link up.
	EventRouter::Subscription subscription_;
};

} // namespace ridge::inline core
