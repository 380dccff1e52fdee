// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/object_table.hpp"

#include <algorithm>

#include "ridge/hw/contexts.hpp"

namespace ridge::model {

ObjectTable::ObjectTable(const Platform &platform, ObjectLayout layout, u32 mapped)
	: platform_(platform), layout_(std::move(layout))
{
	if (layout_.reserved > contexts().entries)
		refuse(Rule::reserved_objects, Status::bad_parameter,
		       "the %s table has no room for its reserved entries", contexts().name);
	// As the SRQ table of iPXE, and of Linux in a kdump kernel.
	if (layout_.reserved == contexts().entries)
		platform.monitor.lapse(Rule::reserved_objects, "the %s table has only reserved entries",
				       contexts().name);
	pin(pins_, 0, mapped);
}

void ObjectTable::pin(std::list<ContextMemory::Pin> &pins, u32 first, u32 count) const
{
	const auto pin_in = [&](const Table &table) {
		pins.emplace_back(platform_.memory, table.name, table.entry(first),
				  u64{count} * table.entry_size);
	};
	pin_in(contexts());
	std::ranges::for_each(layout_.companions, pin_in);
}

void ObjectTable::require_unreserved(u32 number) const
{
	if (index_of(number) < layout_.reserved)
		refuse(Rule::reserved_objects, Status::bad_resource, "%s %#x belongs to the firmware",
		       contexts().name, number);
}

ObjectTable::Entry::Entry(ObjectTable &table, u32 number) : table_(table), index_(table.index_of(number))
{
	table.require_unreserved(number);
	table.pin(pins_, index_, 1);
	if (!table.taken_.insert(index_).second)
		refuse(Status::bad_resource_state, "%s %#x shares its entry with another",
		       table.contexts().name, number);
}

ObjectTable::Entry::~Entry()
{
	table_.taken_.erase(index_);
}

void ObjectTable::Entry::store(std::span<const u8> context)
{
	stored_.assign(context.begin(), context.end());
	table_.platform_.memory.write(
		table_.contexts().entry(index_),
		context.first(std::min<std::size_t>(context.size(), table_.contexts().entry_size)));
}

// With bus mastering off the card cannot tell, and needs not.
bool ObjectTable::Entry::intact() const
{
	std::array<u8, sizeof(hw::QpContext)> largest;
	const auto found = std::span{largest}.first(
		std::min<std::size_t>({stored_.size(), table_.contexts().entry_size, largest.size()}));
	return !table_.platform_.memory.read(table_.contexts().entry(index_), found) ||
	       std::equal(found.begin(), found.end(), stored_.begin());
}

void ObjectTable::Entry::verify() const
{
	if (!intact())
		table_.platform_.monitor.broken(Rule::icm_mapped, "the context of %s %#x was overwritten",
						table_.contexts().name, index_);
}

} // namespace ridge::model
