// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A card's event queues, and the interrupts that announce them.
#pragma once

#include "core/events/router.hpp"
#include "core/memory/rings.hpp"
#include "runtime/pci.hpp"

namespace ridge::inline core {

struct EqRole {
	enum class Kind : u8 { asynchronous, completions, commands };

	Kind kind;
	u32 events_outstanding;
	u64 event_mask; // For MAP_EQ.
};

struct EqSpec {
	EqNumber number;
	u32 log_depth;
	RingPlace ring;
	PdNumber pd;
	UarIndex uar;
	std::optional<u32> msi_x_vector;
};

// What a chip contributes to event handling. With MSI-X, queue n has vector n.
class EventHardware {
public:
	struct QueueCount {
		u32 least; // Also the number that share INTx.
		u32 most;
	};

	virtual EqFormat eq_format() const = 0;
	virtual QueueCount eq_count() const = 0;
	virtual EqRole eq_role(u32 index) const = 0;
	virtual Result<Box<EqDoorbells>> eq_doorbells(const EqSpec &spec, const Mmio &kernel_uar) = 0;
	virtual Result<Undo> create_eq(const EqSpec &spec) = 0;
	// Lowers the line (rule 20). False if the card is known not to have raised it.
	virtual bool acknowledge_intx() = 0;

protected:
	~EventHardware() = default;
};

class Interrupts : Pinned {
public:
	struct Parts {
		PciFunction &pci;
		Firmware &firmware;
		EventHardware &hardware;
		EventRouter &router;
		ObjectTable<EqNumber> &numbers;
		Rings &rings;
		PdNumber pd;
		UarIndex uar;
		const Mmio &doorbells;
	};

	// By MSI-X if that is allowed and works, and else by INTx.
	static Result<Box<Interrupts>> create(const Parts &parts, bool try_msi_x, u32 max_commands);

	explicit Interrupts(const Parts &parts) : parts_(parts) {}

	// Fails with ETIMEDOUT if the interrupts do not arrive.
	Status start(InterruptVectors vectors, u32 max_commands);
	void poll_for_commands() { event_mode_ = {}; }

	u32 completion_vectors() const { return completion_count_; }
	EqNumber completion_eq(u32 vector) const { return *completions_[vector].number; }
	EqNumber asynchronous_eq() const { return *asynchronous_->number; }

	// Sends a completion vector's interrupts to one CPU, unless all share INTx.
	void direct(u32 vector, unsigned cpu) const;
	unsigned irq_of(u32 vector) const;

	EventSources sources() const { return {asynchronous_->reader.get()}; }
	EventSources sources(u32 vector) const
	{
		return {asynchronous_->reader.get(), completions_[vector].reader.get()};
	}

	void drain() const;

	// For INTx.
	bool on_interrupt();

private:
	struct Queue {
		EqRole role{};
		ObjectTable<EqNumber>::Entry number;
		Ring ring;
		Box<EqDoorbells> doorbells;
		Box<EventQueue> reader;
		Undo live;
		Handle<EventQueue, EventQueue::stop> served;
	};

	Status create_queue(u32 index);
	Status attach_handlers();
	Status map_events();

	const Parts parts_;
	InterruptVectors vectors_;
	Array<Queue> queues_;
	Queue *asynchronous_ = nullptr;
	Queue *completions_ = nullptr; // The first of a run.
	u32 completion_count_ = 0;
	Array<InterruptHandler> handlers_;
	Array<Undo> mappings_;
	CommandEngine::EventMode event_mode_;
};

} // namespace ridge::inline core
