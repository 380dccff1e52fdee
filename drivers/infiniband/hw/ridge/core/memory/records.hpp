// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Doorbell records: words of host memory from which the card reads a queue's progress.
#pragma once

#include "core/command/firmware.hpp"

namespace ridge::inline core {

enum class RecordUse : u8 {
	cq_index,
	cq_arm,
	send,
	receive,
	idle_receive, // The receive queue of a QP that has an SRQ.
	shared_receive,
};

// Empty if the chip keeps no record for the use.
struct Record {
	void *cpu = nullptr; // Only for a kernel record.
	// A context names its record by one of these.
	BusAddress bus{};
	u32 index = 0;
	AnyHandle backing; // Keeps the record's memory in place.
};

// Where a process keeps a record: its address, or its page's address and its index in the UAR's context.
struct UserRecord {
	UserAddress address;
	u32 index;
};

// The records that go with the kernel's doorbell page. These defaults suit a chip that has none.
class KernelRecords {
public:
	virtual ~KernelRecords() = default;
	// The record is zeroed.
	virtual Result<Record> allocate(RecordUse) { return Record{}; }
};

// A page in which a process keeps records, and one record's place in it.
struct RecordPlace {
	u64 page_key; // The same for all records that must share the page.
	UserAddress page;
	u32 page_size;
	u32 offset;
	u32 index;
};

// What a chip contributes to records. These defaults suit one that has none.
class RecordFormat {
public:
	virtual Result<Box<KernelRecords>> kernel_records(UarIndex) { return make<KernelRecords>(); }

	// Nothing if the chip keeps no record for the use.
	virtual std::optional<RecordPlace> locate(RecordUse, const UserRecord &) const
	{
		return std::nullopt;
	}
	// For a chip that must be told of a process's page before a context names a record in it.
	virtual Result<Undo> announce(UarIndex, u64 /* page_key */, BusAddress) { return Undo{}; }
};

} // namespace ridge::inline core
