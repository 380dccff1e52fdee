// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Doorbell records: words of host memory from which the card reads a queue's progress.
#pragma once

#include "runtime/memory.hpp"

namespace ridge {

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
	// Whatever keeps the record's memory in place.
	struct Backing {
		virtual ~Backing() = default;
	};

	// Takes over an owner of any type.
	template <class Owner> Status keep(Owner owner)
	{
		struct Kept final : Backing {
			explicit Kept(Owner &&given) : owner(std::move(given)) {}
			Owner owner;
		};
		backing = TRY(make<Kept>(std::move(owner)));
		return {};
	}

	void *cpu = nullptr; // Only for a kernel record.
	// A context names its record by one of these.
	BusAddress bus{};
	u32 index = 0;
	Box<Backing> backing;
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

// The records that go with one process's doorbell page.
class UserRecords {
public:
	virtual ~UserRecords() = default;
	virtual Result<Record> adopt(RecordUse, const UserRecord &) { return Record{}; }
};

} // namespace ridge
