// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/icm.hpp"

#include "ridge/hw/memory.hpp"

namespace ridge::model {

namespace {

using hw::icm_page_size;
using hw::PageChunk;

constexpr u32 log_max_chunk_pages = 20;
constexpr std::size_t max_chunks = 1 << 20;
constexpr u64 most_pages_scanned = 64;

u64 pages_in(const PageChunk &chunk)
{
	return 1ULL << chunk.get(PageChunk::log_pages);
}

u64 bytes_in(const PageChunk &chunk)
{
	return pages_in(chunk) * icm_page_size;
}

u64 divide_rounding_up(u64 amount, u64 unit)
{
	return (amount + unit - 1) / unit;
}

} // namespace

Icm::Icm(Monitor &monitor, pci::BusMaster &master, CommandTable &commands, Traits traits)
	: monitor_(monitor), master_(master), commands_(commands), traits_(traits)
{
	commands.add(Opcode::map_fa, while_stopped, [this](Command &command) {
		map_area(command, firmware_pages_, traits_.firmware_pages);
	});
	commands.add(Opcode::run_fw, while_stopped, [this](Command &) { run_firmware(); });
	commands.add(Opcode::set_icm_size, while_running, [this](Command &command) { set_size(command); });
	commands.add(Opcode::map_icm_aux, while_running, [this](Command &command) {
		map_area(command, auxiliary_pages_, auxiliary_pages_wanted());
	});
	commands.add(Opcode::map_icm, unless_stopped, [this](Command &command) { map(command); });
	commands.add(Opcode::unmap_icm, unless_stopped, [this](Command &command) { unmap(command); });
	commands.add(Opcode::unmap_icm_aux, while_running, [this](Command &) { unmap_auxiliary(); });
	commands.add(Opcode::unmap_fa, unless_open, [this](Command &) { unmap_firmware(); });
}

void Icm::reset()
{
	firmware_pages_ = auxiliary_pages_ = size_ = remappable_size_ = 0;
	pages_.clear();
}

void Icm::allow_remapping(IcmAddress start, u64 size)
{
	remappable_start_ = start;
	remappable_size_ = size;
}

std::vector<PageChunk> Icm::read_chunks(Command &command)
{
	auto chunks = command.read_list<PageChunk>(command.modifier());
	for (const PageChunk &chunk : chunks) {
		const BusAddress address = chunk.get(PageChunk::bus_address);
		if (chunk.get(PageChunk::log_pages) > log_max_chunk_pages ||
		    raw(address) % bytes_in(chunk) != 0)
			refuse(Rule::chunk_alignment, Status::bad_parameter,
			       "the chunk of 2^%u pages at %#llx is not aligned to its size",
			       chunk.get(PageChunk::log_pages), raw(address));

		u8 byte = 0;
		if (!master_.peek(address, {&byte, 1}) ||
		    !master_.peek(address + (bytes_in(chunk) - 1), {&byte, 1}))
			refuse(Rule::chunk_alignment, Status::bad_parameter,
			       "the card cannot reach the chunk at %#llx", raw(address));
	}
	return chunks;
}

// A driver rounds an area up to its own pages, which are at most 64 KiB.
void Icm::map_area(Command &command, u64 &pages, u64 wanted)
{
	constexpr u64 rounding = 16;
	if (wanted == 0)
		refuse(Rule::bring_up_order, Status::bad_system_state, "SET_ICM_SIZE comes first");

	u64 total = pages;
	for (const PageChunk &chunk : read_chunks(command))
		total += pages_in(chunk);
	if (total >= wanted + rounding)
		refuse(Rule::chunk_alignment, Status::bad_parameter, "%llu pages for an area of %llu", total,
		       wanted);
	pages = total;
}

void Icm::run_firmware()
{
	if (firmware_pages_ < traits_.firmware_pages)
		refuse(Rule::chunk_alignment, Status::bad_system_state,
		       "the firmware has %llu of its %u pages", firmware_pages_, traits_.firmware_pages);
	commands_.enter(Phase::running);
}

void Icm::unmap_firmware()
{
	leaked_firmware_pages_ += auxiliary_pages_;
	if (auxiliary_pages_)
		monitor_.broken(Rule::bring_up_order, "UNMAP_FA before UNMAP_ICM_AUX");
	unmap_auxiliary();
	reset();
	commands_.enter(Phase::stopped);
}

// One eight-byte entry for each page, which is within 2% of what real cards ask for.
u64 Icm::auxiliary_pages_wanted() const
{
	return divide_rounding_up(divide_rounding_up(size_, icm_page_size) * sizeof(hw::Mtt), icm_page_size);
}

void Icm::set_size(Command &command)
{
	if (auxiliary_pages_)
		refuse(Rule::bring_up_order, Status::bad_system_state, "the auxiliary area is mapped");
	if (command.input() == 0 || command.input() > traits_.max_size)
		refuse(Status::exceeds_limit, "%#llx bytes of ICM", command.input());
	size_ = command.input();
	command.set_output(auxiliary_pages_wanted());
}

void Icm::unmap_auxiliary()
{
	if (const u64 pages = pages_.erase(0, traits_.max_size) / icm_page_size) {
		leaked_icm_pages_ += pages;
		monitor_.broken(Rule::bring_up_order,
				"the auxiliary area goes while %llu ICM pages are mapped", pages);
	}
	auxiliary_pages_ = 0;
}

// The limit is the card's and not SET_ICM_SIZE's, because Linux maps more of the EQ table than it asks for.
void Icm::map(Command &command)
{
	if (size_ == 0 || auxiliary_pages_ < auxiliary_pages_wanted())
		refuse(Rule::bring_up_order, Status::bad_system_state, "the auxiliary area is not complete");

	const auto chunks = read_chunks(command);
	RangeMap<BusAddress> added;
	for (const PageChunk &chunk : chunks) {
		const u64 start = raw(chunk.get(PageChunk::icm_address));
		const u64 size = bytes_in(chunk);
		if (start > traits_.max_size - size || pages_.count() >= max_chunks)
			refuse(Status::exceeds_limit, "no room in ICM at %#llx", start);
		const bool may_replace =
			size == icm_page_size && IcmAddress{start} - remappable_start_ < remappable_size_;
		const bool is_taken = pages_.overlaps(start, size) && !may_replace;
		if ((is_taken && commands_.phase() == Phase::open) || added.overlaps(start, size))
			refuse(Rule::icm_mapped, Status::bad_parameter, "ICM at %#llx is mapped already",
			       start);
		// In a kdump kernel, Linux's EQ table runs over the smaller tables that follow it.
		if (is_taken)
			monitor_.lapse(Rule::icm_mapped, "ICM at %#llx is mapped twice before INIT_HCA",
				       start);
		added.insert(start, size, {});
	}
	for (const PageChunk &chunk : chunks) {
		const u64 start = raw(chunk.get(PageChunk::icm_address));
		pages_.erase(start, bytes_in(chunk));
		pages_.insert(start, bytes_in(chunk), chunk.get(PageChunk::bus_address));
		if (traits_.expects_zeroes)
			count_dirty_pages(chunk);
	}
}

// Only a count, since Linux hands over its EQ table and its users' doorbell pages as they are.
void Icm::count_dirty_pages(const PageChunk &chunk)
{
	static constexpr std::array<u8, icm_page_size> zeroes{};
	u64 &dirty_pages = monitor_.counter("dirty_icm_pages");
	std::array<u8, icm_page_size> page;
	for (u64 i = 0; i < std::min(pages_in(chunk), most_pages_scanned); ++i)
		if (master_.peek(chunk.get(PageChunk::bus_address) + i * icm_page_size, page) &&
		    page != zeroes)
			++dirty_pages;
}

// Linux unmaps a whole 256 KiB where it mapped a smaller table, so holes are fine.
void Icm::unmap(const Command &command)
{
	const u64 start = command.input();
	const u64 size = u64{command.modifier()} * icm_page_size;
	if (start % icm_page_size != 0 || start >= traits_.max_size || size == 0)
		refuse(Status::bad_parameter, "%u pages at %#llx", command.modifier(), start);
	if (is_pinned(IcmAddress{start}, size))
		refuse(Rule::icm_mapped, Status::resource_busy, "the ICM at %#llx is in use", start);
	pages_.erase(start, size);
}

bool Icm::has_room(IcmAddress address, u64 size) const
{
	return raw(address) <= size_ && size <= size_ - raw(address);
}

bool Icm::backs(IcmAddress address, u64 size) const
{
	return pages_.for_each_piece(raw(address), size, [](BusAddress, u64, u64) { return true; });
}

bool Icm::read(IcmAddress address, std::span<u8> into)
{
	return pages_.for_each_piece(raw(address), into.size(), [&](BusAddress piece, u64 done, u64 size) {
		return master_.read(piece, into.subspan(done, size), Rule::icm_mapped);
	});
}

bool Icm::write(IcmAddress address, std::span<const u8> from)
{
	return pages_.for_each_piece(raw(address), from.size(), [&](BusAddress piece, u64 done, u64 size) {
		return master_.write(piece, from.subspan(done, size), Rule::icm_mapped);
	});
}

} // namespace ridge::model
