// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/completion_queue.hpp"

namespace ridge::model {

using hw::ArmCommand;
using hw::Eqe;

CompletionQueue::CompletionQueue(ObjectTable &table, CqNumber number, Monitor &monitor, EventQueues &events,
				 CqSetup setup)
	: entry(table, raw(number)), number_(number), monitor_(monitor), events_(events),
	  setup_(std::move(setup))
{
	events.require(setup_.context.get(hw::CqContext::eq));
	if (setup_.error_eq)
		events.require(*setup_.error_eq);
	producer_ = setup_.context.get(hw::CqContext::producer_index);
	consumer_ = setup_.context.get(hw::CqContext::consumer_index);
	setup_.ring.prepare(producer_, setup_.prepared_by_software);
	entry.store(bytes_of(setup_.context));
}

// Only what software has published counts. It steps over a resize marker at once, but says so later.
std::optional<u32> CompletionQueue::unread_entries()
{
	if (setup_.records) {
		const auto published = setup_.records->consumer_index();
		if (!published)
			return std::nullopt;
		consumer_ = *published;
	}
	const u32 unread = index_distance(consumer_, producer_);
	if (index_distance(consumer_, last_marker_) >= unread)
		unread_markers_ = 0;
	return unread - std::min(unread, unread_markers_);
}

bool CompletionQueue::complete(const Completion &completion)
{
	if (failed_)
		return false;
	const auto unread = unread_entries();
	if (!unread)
		return fail(hw::CqError::access_violation);
	// Linux gives an Ethernet receive ring a CQ of just its size.
	if (*unread >= setup_.ring.size() - (completion.frame ? 0 : 1)) {
		monitor_.explain(completion.qp,
				 "CQ %#x overruns: it holds %u completions that nobody has polled",
				 raw(number_), *unread);
		return fail(hw::CqError::overrun);
	}

	const bool solicited = completion.solicited || completion.syndrome != Syndrome::none;
	if (solicited)
		last_solicited_ = producer_;
	if (!put(setup_.encode(completion)))
		return false;

	++entries_since_event_;
	event_due_ |= armed_ == ArmCommand::any || (armed_ && solicited);
	notify_if_due();
	return true;
}

bool CompletionQueue::put(const RingEntry &cqe)
{
	monitor_.trace("cqe").number("cq", number_).bytes("data", cqe);
	const EntryRing::Put result = setup_.ring.put(producer_++, cqe);
	if (result == EntryRing::Put::not_handed_back) {
		monitor_.broken(Rule::entry_hand_back,
				"CQ %#x: the index passed an entry that was not handed back", raw(number_));
		return fail(hw::CqError::overrun);
	}
	return result == EntryRing::Put::done || fail(hw::CqError::access_violation);
}

// A program can overrun its own CQ, so this is the card's answer and not the driver's fault.
bool CompletionQueue::fail(hw::CqError error)
{
	failed_ = true;
	++monitor_.counter("cq_errors");
	monitor_.counter("cq_overruns") += error == hw::CqError::overrun;
	monitor_.log("CQ %#x %s", raw(number_),
		     error == hw::CqError::overrun ? "overruns" : "is out of reach");

	const auto event = Eqe{}.set(Eqe::type, hw::EventType::cq_error)
				   .set(Eqe::object, raw(number_))
				   .set(Eqe::cq_error, error);
	if (setup_.error_eq)
		events_.post(*setup_.error_eq, event);
	else
		events_.post(event);
	return false;
}

void CompletionQueue::resize(EntryRing ring, const std::optional<RingEntry> &marker)
{
	const auto unread = unread_entries();
	if (failed_ || !unread)
		refuse(Status::bad_resource_state, "CQ %#x has failed", raw(number_));
	if (*unread >= ring.size())
		refuse(Status::bad_size, "%u entries do not fit a CQ of %u", *unread, ring.size());

	ring.prepare(marker ? producer_ + 1 : producer_, false);
	if (marker) {
		last_marker_ = producer_;
		++unread_markers_;
		put(*marker);
	}
	if (!setup_.records) {
		// Tavor's indices have only as many bits as the buffer needs.
		const u32 laps = producer_ - producer_ % setup_.ring.size();
		producer_ -= laps;
		consumer_ -= laps;
		if (last_solicited_)
			*last_solicited_ -= laps;
	}
	setup_.ring = std::move(ring);
	++monitor_.counter("cq_resizes");
}

bool CompletionQueue::belongs_to(UarIndex uar) const
{
	const UarIndex own = setup_.context.get(hw::CqContext::uar);
	if (uar != own)
		monitor_.broken(Rule::doorbell_page, "doorbell for CQ %#x on UAR %#x, not %#x", raw(number_),
				raw(uar), raw(own));
	return uar == own;
}

// Software has not yet seen the event that answered this sequence number, so it will look at the queue
// anyway.
void CompletionQueue::arm(const hw::CqArmDoorbell &doorbell)
{
	using Doorbell = hw::CqArmDoorbell;
	const u32 sequence = doorbell.get(Doorbell::sequence);
	const ArmCommand command = doorbell.get(Doorbell::command);
	if (sequence == fired_sequence_)
		return;
	if (command != ArmCommand::any && command != ArmCommand::solicited)
		return monitor_.log("CQ %#x: doorbell command %u is not modelled", raw(number_),
				    raw(command));
	if (setup_.records->arm_sequence() != sequence)
		return monitor_.broken(Rule::cq_arm_record,
				       "CQ %#x: the arm record does not hold sequence %u", raw(number_),
				       sequence);

	sequence_ = sequence;
	arm(command, doorbell.get(Doorbell::consumer_index));
}

// Entries that are there already count, which closes the race between polling and arming.
void CompletionQueue::arm(ArmCommand command, std::optional<u32> index)
{
	const u32 seen = index.value_or(consumer_);
	const u32 unseen = index_distance(seen, producer_);
	if (armed_ != ArmCommand::any)
		armed_ = command;
	if (command == ArmCommand::any)
		event_due_ |= unseen > 0;
	else
		event_due_ |= last_solicited_ && index_distance(seen, *last_solicited_) < unseen;
	notify_if_due();
}

void CompletionQueue::acknowledge_event()
{
	awaiting_acknowledgement_ = false;
	notify_if_due();
}

void CompletionQueue::notify_if_due()
{
	if (!event_due_ || awaiting_acknowledgement_)
		return;
	if (entries_since_event_ < moderation_entries_ && moderation_period_ > 0ns)
		moderation_.start_if_idle(moderation_period_);
	else
		notify();
}

void CompletionQueue::moderate(u32 entries, Duration period)
{
	moderation_entries_ = entries;
	moderation_period_ = period;
	moderation_.stop();
	notify_if_due();
}

void CompletionQueue::notify()
{
	++monitor_.counter("completion_events");
	moderation_.stop();
	entries_since_event_ = 0;
	event_due_ = false;
	armed_.reset();
	fired_sequence_ = sequence_;
	awaiting_acknowledgement_ = !setup_.records;
	events_.post(setup_.context.get(hw::CqContext::eq),
		     Eqe{}.set(Eqe::type, hw::EventType::completion).set(Eqe::object, raw(number_)));
}

} // namespace ridge::model
