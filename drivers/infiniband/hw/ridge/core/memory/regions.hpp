// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Memory that the card may reach: translations (MTT) and protection entries (MPT).
#pragma once

#include "core/capabilities.hpp"
#include "core/memory/runs.hpp"
#include "ridge/queue/verbs.hpp"

namespace ridge::inline core {

// The verbs API's numbers. Local reads are always allowed.
namespace access {
using namespace queue::access;
inline constexpr u32 bind_windows = 16;
} // namespace access

struct RegionSpec {
	PdNumber pd;
	u64 start;
	u64 length;
	u32 access;
};

// A run of MTT entries, one for each page of a buffer.
struct Translation {
	u64 address = 0;
	u32 count = 0;
	u32 log_page_size = page_shift;
	RunPool::Run segments;
	IcmTable::Pin backing;
};

// All but a plain region are given their memory later, by a work request.
enum class MptKind : u8 { region, fast, type_1_window, type_2_window };

struct MptSpec {
	MptKind kind;
	RegionSpec region;
	// A plain region without one has bus addresses.
	const Translation *translation;
};

// What a chip contributes to a region.
class RegionFormat {
public:
	struct Keys {
		u32 in_entry; // What the MPT holds.
		u32 in_use;   // What work requests and packets carry.
	};

	// From an MPT index whose higher bits tell it apart from the index's earlier uses.
	virtual Keys keys_for(u32 tagged_index) const = 0;
	// Adds the page size, and anything else that only this chip has.
	virtual void complete_mpt(const MptSpec &spec, hw::Mpt &entry) const = 0;
	// How a context names an MTT entry.
	virtual u64 mtt_address(u32 index) const = 0;
	// Only for a chip whose entries are not in context memory. It gets at most max_mtts_per_write.
	virtual Status write_mtts(u32 /* first */, std::span<const hw::Mtt>) { return Error{EOPNOTSUPP}; }

	static constexpr std::size_t max_mtts_per_write =
		(hw::mailbox_size - sizeof(hw::WriteMttHeader)) / sizeof(hw::Mtt);

protected:
	~RegionFormat() = default;
};

struct Region {
	u32 key = 0;
	ObjectTable<MptIndex>::Entry index;
	Undo live;
};

class Regions : Pinned {
public:
	// Runs start on a segment, which InfiniHost requires and which keeps the allocator's bitmap small.
	static constexpr u32 mtts_per_segment = 8;

	Regions(Firmware &firmware, RegionFormat &format, device *log)
		: firmware_(firmware), format_(format), log_(log)
	{
	}

	Status start(const Supply &mpts, const Supply &mtts);

	// The entries are left for the card to write.
	Result<Translation> reserve(std::size_t count);
	Result<Translation> translate(PageWalk &&pages, u32 log_page_size = page_shift);

	Result<Region> create(const MptSpec &spec);
	// Takes a region from the card. Fails only with EBUSY, if windows are bound to it, and then changes
	// nothing.
	Status withdraw(Region &region);
	// Gives a withdrawn region back, changed but for its key. After a failure it is still withdrawn.
	Status reinstate(Region &region, const MptSpec &spec);

private:
	void describe(const MptSpec &spec, hw::Mpt &entry) const;
	RegionFormat::Keys next_keys(MptIndex index);

	Firmware &firmware_;
	RegionFormat &format_;
	device *log_;

	ObjectTable<MptIndex> mpts_;
	IcmTable *mpt_backing_ = nullptr;
	u32 log_mpts_ = 0;
	u32 next_tag_ = 0; // Atomic.

	RunPool segments_;
	Shortage shortage_;
	IcmTable *mtt_backing_ = nullptr;
};

} // namespace ridge::inline core
