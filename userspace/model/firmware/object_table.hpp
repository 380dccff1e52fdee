// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A table of contexts, and the entries that live objects hold in it.
#pragma once

#include <list>
#include <set>

#include "model/firmware/platform.hpp"

namespace ridge::model {

struct Table {
	const char *name = "";
	IcmAddress base{};
	u64 entries = 0;
	u32 entry_size = 0;

	u64 size() const { return entries * entry_size; }
	IcmAddress entry(u32 index) const { return base + u64{index} * entry_size; }
};

struct ObjectLayout {
	Table contexts{};
	u32 reserved = 0;
	std::vector<Table> companions{}; // these have an entry for each object too
};

class ObjectTable {
public:
	// An object's place in the table and its companions. The memory behind it stays mapped.
	class Entry {
	public:
		// Refuses the command if the number is reserved or taken, or if memory is missing.
		Entry(ObjectTable &table, u32 number);
		Entry(const Entry &) = delete;
		Entry &operator=(const Entry &) = delete;
		~Entry();

		void store(std::span<const u8> context);
		std::span<const u8> stored() const { return stored_; }
		// Whether memory still holds what was stored.
		bool intact() const;
		// Reports it if not.
		void verify() const;

	private:
		ObjectTable &table_;
		u32 index_;
		std::list<ContextMemory::Pin> pins_;
		std::vector<u8> stored_;
	};

	// Refuses the command unless the first `mapped` entries have memory.
	ObjectTable(const Platform &platform, ObjectLayout layout, u32 mapped);

	// A number may carry bits above the table's size.
	u32 index_of(u32 number) const { return number & (layout_.contexts.entries - 1); }
	const Table &contexts() const { return layout_.contexts; }
	void require_unreserved(u32 number) const;

private:
	void pin(std::list<ContextMemory::Pin> &pins, u32 first, u32 count) const;

	Platform platform_;
	ObjectLayout layout_;
	std::list<ContextMemory::Pin> pins_;
	std::set<u32> taken_;
};

// The objects of one kind that the card owns, under their whole numbers.
template <class Number, class Object> class Objects {
public:
	Objects(const Platform &platform, const ObjectLayout &layout, u32 mapped)
		: table_(platform, layout, mapped)
	{
	}

	// The object's constructor takes the table and the number first.
	template <class... Arguments> Object &create(Number number, Arguments &&...arguments)
	{
		if (find(number))
			refuse(Status::bad_resource_state, "%s %#x exists", table_.contexts().name,
			       raw(number));
		return objects_.try_emplace(number, table_, number, std::forward<Arguments>(arguments)...)
			.first->second;
	}

	Object *find(Number number)
	{
		const auto object = objects_.find(number);
		return object == objects_.end() ? nullptr : &object->second;
	}

	Object &require(Number number)
	{
		Object *object = find(number);
		if (!object)
			refuse(Status::bad_resource_state, "there is no %s %#x", table_.contexts().name,
			       raw(number));
		return *object;
	}

	// For the HW2SW commands.
	void take_back(Command &command, Number number)
	{
		const ObjectTable::Entry &entry = require(number).entry;
		entry.verify();
		command.return_context(entry.stored());
		erase(number);
	}

	void erase(Number number) { objects_.erase(number); }
	std::size_t count() const { return objects_.size(); }
	auto begin() { return objects_.begin(); }
	auto end() { return objects_.end(); }
	const ObjectTable &table() const { return table_; }

private:
	ObjectTable table_;
	std::map<Number, Object> objects_;
};

} // namespace ridge::model
