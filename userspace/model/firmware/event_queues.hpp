// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Event queues (EQs), and which of them takes each kind of event.
#pragma once

#include "model/firmware/entry_ring.hpp"
#include "model/firmware/hca_layout.hpp"

namespace ridge::model {

struct EqSetup {
	hw::EqContext context;
	EntryRing ring;
	bool armed;
	std::function<void()> interrupt;
};

class EventQueues {
public:
	EventQueues(const Platform &platform, const HcaLayout &layout);

	void create(const Command &command, EqSetup setup);
	void take_back(Command &command);
	void map(const Command &command);
	void require(EqNumber number) { queues_.require(number); }
	std::size_t count() const { return queues_.count(); }
	u64 ring_pages();

	// To the EQ that takes the event's type. False if there is none.
	bool post(const hw::Eqe &event);
	void post(EqNumber number, const hw::Eqe &event);

	// For faults. Without a number they use the EQ that takes the event's type, or else QPs' errors.
	bool takes_injected(std::optional<EqNumber> number) { return find_for_fault(number, {}).has_value(); }
	// False if the queue is half full: the rest is kept for real events.
	bool inject(std::optional<EqNumber> number, const hw::Eqe &event, bool quiet);
	// The queue reports that it has overflowed, and loses every later event.
	void overflow(std::optional<EqNumber> number);

	// Tavor gives the index modulo the queue's size.
	enum class IndexForm { free_running, wrapped };
	void set_consumer_index(EqNumber number, u32 index, IndexForm form = IndexForm::free_running);
	void arm(EqNumber number);

private:
	struct Queue {
		Queue(ObjectTable &table, EqNumber number, EqSetup given);

		ObjectTable::Entry entry;
		EqSetup setup;
		u32 producer = 0;
		u32 consumer = 0;
		bool overflowed = false;
	};

	EqNumber number_in(const Command &command) const;
	bool put(EqNumber number, Queue &queue, const hw::Eqe &event);
	std::optional<EqNumber> find_for_fault(std::optional<EqNumber> number, hw::EventType type);
	Queue *find_for_doorbell(EqNumber number);
	static void interrupt_if_due(Queue &queue);

	Monitor &monitor_;
	u32 max_eqs_;
	Objects<EqNumber, Queue> queues_;
	std::map<hw::EventType, EqNumber> routes_;
};

} // namespace ridge::model
