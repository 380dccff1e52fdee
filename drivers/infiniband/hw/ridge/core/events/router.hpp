// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// From an event queue's entries to the objects that they concern.
//
// An entry is handled under its queue's lock. So whoever has drained a queue knows two things: no handler
// that it started earlier is still running, and no entry that the card wrote earlier is still to come.
//
// A process can raise events as fast as they are handled. So the lock is held for one batch at a time, and
// what an interrupt's batch leaves is for a work item, with the queue left unarmed until it is empty.
#pragma once

#include "core/command/engine.hpp"
#include "ridge/hw/event.hpp"
#include "runtime/table.hpp"
#include "runtime/work.hpp"

namespace ridge::inline core {

class EventRouter;

// Called with interrupts off.
class EventListener {
public:
	virtual void on_event(const hw::Eqe &event) = 0;
	// Again and again once the card is fenced, for the object to raise the events that it still owes.
	virtual void on_card_dead() {}

protected:
	~EventListener() = default;
};

struct EqFormat {
	u32 entry_size;
	// Software either gives each entry back to the card, or follows an owner bit that flips with each
	// lap.
	bool hands_entries_back;
};

// A chip's doorbells for one event queue.
class EqDoorbells {
public:
	virtual ~EqDoorbells() = default;

	virtual void publish(u32 consumer_index) = 0;
	virtual void publish_and_arm(u32 consumer_index) = 0;
	virtual void acknowledge_completion(CqNumber) {}
};

class EventQueue : Pinned {
public:
	// `depth` is a power of two. Make the queue before giving its buffer to the card.
	EventQueue(EventRouter &router, EqDoorbells &doorbells, const EqFormat &format,
		   PagedBuffer::View buffer, u32 depth);

	// Asks for the first interrupt.
	void arm();

	// Handles what has arrived, or starts to, and then asks for the next interrupt. True if there was
	// anything.
	bool on_interrupt();
	// Once no interrupt can come. On return the queue rings no doorbell by itself.
	static void stop(EventQueue *queue) { queue->backlog_.cancel(); }

	// In process context.
	void drain();

	// In process context: runs `body` as if it were the handler of one of this queue's entries.
	template <class Body> void as_handler(Body body)
	{
		// Listeners may raise softirqs, and count on those running soon, as they would after an
		// interrupt.
		local_bh_disable();
		{
			const auto held = lock_.hold();
			body();
		}
		local_bh_enable();
	}

private:
	u32 handle_batch();
	void handle(const hw::Eqe &event);
	void consume();
	bool serve();
	void serve_backlog();
	void publish();
	hw::Eqe &entry(u32 counter) const;
	bool is_ready(const hw::Eqe &entry) const;

	EventRouter &router_;
	EqDoorbells &doorbells_;
	const EqFormat format_;
	const PagedBuffer::View buffer_;
	const u32 depth_;
	const u32 run_mask_; // Entries lie side by side until these bits of the counter wrap.

	SpinLock<"ridge.eq"> lock_; // Guards the next two, and is held while listeners run.
	u32 consumed_ = 0;
	hw::Eqe *oldest_; // The entry at consumed_.
	Work<"ridge.eq.backlog", EventQueue> backlog_{*this, &EventQueue::serve_backlog};
};

// The queues on which an object's events can arrive.
struct EventSources {
	EventQueue *asynchronous = nullptr;
	EventQueue *completions = nullptr;

	void drain() const;
};

// `hardware` is the card's temperature and cables, `request` a favour that its firmware asks, and `card` the
// firmware's own health.
enum class Subject : u8 { cq, qp, srq, port, hardware, request, card };

class EventRouter : Pinned {
public:
	// Drains its sources when it ends. An object holds one between its number and its life in the card,
	// so that the number's next user gets none of its events.
	using Quarantine = Lease<EventRouter, EventSources>;

	struct Registration {
		Subject subject;
		u32 number;
		EventSources sources;
	};
	// When it ends, the listener is not running and never runs again. An object takes it last.
	using Subscription = Lease<EventRouter, Registration>;

	EventRouter(CommandEngine &commands, device *log) : commands_(commands), log_(log) {}

	Quarantine quarantine(const EventSources &sources);
	Result<Subscription> subscribe(const Registration &registration, EventListener &listener);

	// Then no doorbell is rung, since the chip may be resetting (rule 1).
	bool is_card_stopping() const { return commands_.is_stopping(); }

	// How often the firmware has asked for something. It may do so before anybody listens.
	u32 requests() const { return __atomic_load_n(&requests_, __ATOMIC_SEQ_CST); }

	void trace(const hw::Eqe &event) const;
	// For any event but a completion, which needs only the next.
	[[gnu::noinline]] void route(const hw::Eqe &event);
	void deliver(Subject subject, u32 number, const hw::Eqe &event);
	// Calls on_card_dead() of each CQ and QP. `asynchronous` is among the sources of them all.
	void stand_in_for_card(EventQueue &asynchronous);

private:
	friend Quarantine;
	friend Subscription;
	void take_back(const EventSources &sources);
	void take_back(const Registration &registration);

	EventListener **shortcut_to(Subject subject, u32 number);
	void count_unsettled(Subject subject, int change);
	[[gnu::cold, gnu::noinline]] void report_stray(Subject subject, u32 number, const hw::Eqe &event);

	CommandEngine &commands_;
	device *log_;
	std::array<Table<EventListener>, raw(Subject::card) + 1> listeners_;
	// A copy of the CQs' lowest numbers, which are handed out first. It spares most completion events
	// the table's lookup. Atomic.
	std::array<EventListener *, 512> shortcuts_{};
	// The objects that are in quarantine and not subscribed: those being built or destroyed.
	int unsettled_ = 0;
	u32 requests_ = 0;
	RateLimit unknown_events_, stray_events_;
};

} // namespace ridge::inline core
