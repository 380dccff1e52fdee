// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A completion queue as the card knows it: its number, its memory and its events. Polling is its user's.
#pragma once

#include "core/events/router.hpp"
#include "core/memory/rings.hpp"

namespace ridge::inline core {

class Adapter;

struct CqSpec {
	queue::CqGeometry geometry;
	PdNumber pd; // The ring's.
	UarIndex uar;
	u32 vector;
	bool has_timestamps;
};

// All that goes into a context.
struct CqImage {
	CqNumber number;
	u32 log_depth;
	RingPlace ring;
	PdNumber pd;
	UarIndex uar;
	EqNumber completion_eq;
	EqNumber error_eq;
	const Record &index_record;
	const Record &arm_record;
	bool has_timestamps;
};

// What a chip contributes to a CQ.
class CqHardware {
public:
	virtual Result<Undo> create(const CqImage &cq) = 0;
	// Fails with ENOSPC if the completions that wait do not fit.
	virtual Status resize(CqNumber cq, u32 log_depth, const RingPlace &ring) = 0;
	virtual Status moderate(CqNumber, u16 /* count */, u16 /* microseconds */)
	{
		return Error{EOPNOTSUPP};
	}

protected:
	~CqHardware() = default;
};

// Called with interrupts off.
class CqListener {
public:
	virtual void on_completions() = 0;
	virtual void on_failure() = 0;
	// Again and again once the card is fenced.
	virtual void on_card_dead() = 0;

protected:
	~CqListener() = default;
};

class Cq final : EventListener, Pinned {
public:
	Cq(Adapter &adapter, CqListener &listener) : adapter_(adapter), listener_(listener) {}

	// Between these two the user sets the ring up. The card has it only after the second.
	Status prepare(const CqSpec &spec, QueueMemory &memory);
	Status start();

	// The card goes on in `ring`. Once nobody reads the old one, replace() frees it. The user serialises
	// these.
	Status move_to(const Ring &ring, const queue::CqGeometry &geometry);
	void replace(Ring ring) { ring_ = std::move(ring); }
	Status moderate(u16 count, u16 microseconds);

	CqNumber number() const { return *number_; }
	PdNumber pd() const { return spec_.pd; }
	const Ring &ring() const { return ring_; }
	const Record &index_record() const { return index_record_; }
	const Record &arm_record() const { return arm_record_; }

private:
	void on_event(const hw::Eqe &event) override;
	[[gnu::cold, gnu::noinline]] void report_failure(const hw::Eqe &event);
	void on_card_dead() override { listener_.on_card_dead(); }

	Adapter &adapter_;
	CqListener &listener_;
	CqSpec spec_{};

	ObjectTable<CqNumber>::Entry number_;
	Ring ring_;
	Record index_record_;
	Record arm_record_;
	EventRouter::Quarantine quarantine_;
	Undo live_;
	EventRouter::Subscription subscription_;
};

} // namespace ridge::inline core
