// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The numbers of one kind of object, each with the context memory that the card needs for it.
#pragma once

#include "core/memory/icm.hpp"
#include "core/memory/numbers.hpp"
#include "runtime/rate_limit.hpp"

namespace ridge::inline core {

// What a chip has of one kind of object. The numbers below `first` are not for the driver to hand out.
struct Supply {
	static constexpr std::size_t max_tables = 5;

	u32 first = 0;
	u32 end = 0;
	// The ICM tables that have an entry for each number. None if the card has memory of its own.
	std::array<IcmTable *, max_tables> tables{};

	u32 available() const { return end > first ? end - first : 0; }
};

// Turns a pool's ENOSPC into the ENOMEM that consumers expect, and says which table it was.
class Shortage {
public:
	Error explain(device *log, const char *table, Error error)
	{
		if (error.number != ENOSPC)
			return error;
		if (limit_.allows())
			dev_warn(log, "the %s table is full\n", table);
		return Error{ENOMEM};
	}

private:
	RateLimit limit_;
};

template <class Number> class ObjectTable : Pinned {
	struct Holding {
		Number number;
		bool is_taken; // From the pool, and not set aside.
	};
	using Held = Lease<ObjectTable, Holding>;
	friend Held;

public:
	class Entry {
	public:
		Entry() = default;
		explicit Entry(Held held) : held_(std::move(held)) {}
		Number operator*() const { return held_->number; }

	private:
		Held held_;
	};

	void start(device *log, const char *name, const Supply &supply, Reuse reuse = Reuse::soon)
	{
		log_ = log;
		name_ = name;
		tables_ = supply.tables;
		numbers_.start(supply.first, supply.end, reuse);
	}

	Result<Entry> take() { return adopt(numbers_.take()); }
	Result<Entry> take_early(u32 usable, u32 period)
	{
		return adopt(numbers_.take_early(usable, period));
	}

	// As RSS needs. Each of the numbers is then backed when it comes into use.
	Result<NumberPool::Range> set_aside(u32 count)
	{
		auto range = numbers_.take_range(count);
		if (!range)
			return shortage_.explain(log_, name_, range.error());
		return range;
	}

	// For a number that is set aside, by the call above or by the firmware.
	Result<Entry> back(Number number) { return hold({number, false}); }

private:
	Result<Entry> adopt(Result<NumberPool::Number> taken)
	{
		if (!taken)
			return shortage_.explain(log_, name_, taken.error());

		Entry entry = TRY(hold({Number{**taken}, true}));
		taken.take().forget();
		return entry;
	}

	// The number says which chunks are pinned, so an object need not keep the pins.
	Result<Entry> hold(Holding holding)
	{
		std::array<IcmTable::Pin, Supply::max_tables> pins;
		for (std::size_t index = 0; index < tables_.size() && tables_[index]; ++index)
			pins[index] = TRY(tables_[index]->pin(raw(holding.number)));
		for (IcmTable::Pin &pin : pins)
			pin.forget();
		return Entry{Held{*this, holding}};
	}

	void take_back(Holding holding)
	{
		for (std::size_t index = tables_.size(); index > 0; --index)
			if (tables_[index - 1])
				tables_[index - 1]->unpin(raw(holding.number));
		if (holding.is_taken)
			numbers_.take_back(raw(holding.number));
	}

	device *log_ = nullptr;
	const char *name_ = nullptr;
	std::array<IcmTable *, Supply::max_tables> tables_{};
	NumberPool numbers_;
	Shortage shortage_;
};

} // namespace ridge::inline core
