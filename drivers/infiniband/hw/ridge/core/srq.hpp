// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A shared receive queue as the card knows it. Posting is its user's.
#pragma once

#include "core/events/router.hpp"
#include "core/memory/rings.hpp"

namespace ridge::inline core {

class Adapter;

struct SrqSpec {
	queue::RingGeometry geometry;
	PdNumber pd;
	UarIndex uar;
	XrcdNumber xrcd;
	CqNumber xrc_cq;
};

// All that goes into a context.
struct SrqImage : SrqSpec {
	SrqNumber number;
	RingPlace ring;
	const Record &record;
};

// What a chip contributes to an SRQ.
class SrqHardware {
public:
	virtual Result<Undo> create(const SrqImage &srq) = 0;
	virtual Result<u32> query_limit(SrqNumber srq) = 0;

protected:
	~SrqHardware() = default;
};

// Called with interrupts off.
class SrqListener {
public:
	virtual void on_limit_reached() = 0;
	virtual void on_failure() = 0;

protected:
	~SrqListener() = default;
};

class Srq final : EventListener, Pinned {
public:
	Srq(Adapter &adapter, SrqListener &listener) : adapter_(adapter), listener_(listener) {}

	// Between these two the user sets the ring up. The card has it only after the second.
	Status prepare(const SrqSpec &spec, QueueMemory &memory);
	Status start();

	// The listener hears once when fewer than `limit` requests are left.
	Status arm(u32 limit);
	Result<u32> limit();

	SrqNumber number() const { return *number_; }
	const queue::RingGeometry &geometry() const { return spec_.geometry; }
	const Ring &ring() const { return ring_; }
	const Record &record() const { return record_; }

private:
	void on_event(const hw::Eqe &event) override;

	Adapter &adapter_;
	SrqListener &listener_;
	SrqSpec spec_{};

	ObjectTable<SrqNumber>::Entry number_;
	Ring ring_;
	Record record_;
	EventRouter::Quarantine quarantine_;
	Undo live_;
	EventRouter::Subscription subscription_;
};

} // namespace ridge::inline core
