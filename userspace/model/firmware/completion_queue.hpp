// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One completion queue (CQ): writing entries, noticing an overrun, arming and resizing.
#pragma once

#include "model/firmware/event_queues.hpp"
#include "ridge/hw/contexts.hpp"
#include "ridge/hw/doorbell.hpp"

namespace ridge::model {

// A CQ's doorbell records. Each read gives nothing if the record is unusable.
class CqRecords {
public:
	virtual ~CqRecords() = default;

	virtual std::optional<u32> consumer_index() = 0;
	// The sequence number of the last request to arm.
	virtual std::optional<u32> arm_sequence() = 0;
};

// A card adds a finer code to each syndrome. Those codes are not published, so this is the model's own.
constexpr u32 vendor_syndrome(Syndrome syndrome)
{
	return 0x80 | raw(syndrome);
}

struct CqSetup {
	hw::CqContext context;
	EntryRing ring;
	std::function<RingEntry(const Completion &)> encode;
	std::unique_ptr<CqRecords> records{}; // null on Tavor, which has only doorbells
	bool prepared_by_software = false;
	std::optional<EqNumber> error_eq{};
};

class CompletionQueue {
public:
	CompletionQueue(ObjectTable &table, CqNumber number, Monitor &monitor, EventQueues &events,
			CqSetup setup);

	// False once the queue has failed.
	bool complete(const Completion &completion);

	// ConnectX ends the old buffer with a marker.
	void resize(EntryRing ring, const std::optional<RingEntry> &marker);

	// An event waits for this many entries, but no longer than the period. A zero in either ends that.
	void moderate(u32 entries, Duration period);

	// Reports it if the doorbell came through another page.
	bool belongs_to(UarIndex uar) const;
	void arm(const hw::CqArmDoorbell &doorbell);

	// Tavor.
	void advance(u32 entries) { consumer_ += entries; }
	void arm(hw::ArmCommand command, std::optional<u32> index = {});
	void acknowledge_event();

	ObjectTable::Entry entry;

private:
	std::optional<u32> unread_entries();
	bool put(const RingEntry &cqe);
	bool fail(hw::CqError error);
	void notify_if_due();
	void notify();

	CqNumber number_;
	Monitor &monitor_;
	EventQueues &events_;
	CqSetup setup_;

	u32 producer_ = 0;
	u32 consumer_ = 0;
	std::optional<u32> last_solicited_;
	u32 last_marker_ = 0;
	u32 unread_markers_ = 0;
	bool failed_ = false;

	std::optional<hw::ArmCommand> armed_;
	bool event_due_ = false;
	u32 sequence_ = 0;
	std::optional<u32> fired_sequence_;
	bool awaiting_acknowledgement_ = false;

	u32 moderation_entries_ = 0;
	Duration moderation_period_{};
	u64 entries_since_event_ = 0;
	Timer moderation_{monitor_.scheduler(), [this] { notify(); }};
};

} // namespace ridge::model
