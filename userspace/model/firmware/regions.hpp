// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The memory protection table (MPT): what a key allows, and where its bytes are.
#pragma once

#include "model/firmware/translation.hpp"
#include "ridge/hw/memory.hpp"

namespace ridge::model {

struct KeyFormat {
	bool rotated = true;
	bool sinai_keys = false;
	std::optional<u32> reserved_lkey{};
	u32 (*log_page_size)(const hw::Mpt &) = nullptr;
};

class Regions {
public:
	Regions(const Platform &platform, const HcaLayout &layout, const TranslationTable &translations,
		KeyFormat format);

	void hand_over(Command &command);
	void take_back(Command &command);
	void query(Command &command);
	// SYNC_TPT: forgets the cached entries, and takes them from memory again.
	void synchronise();
	std::size_t count() const { return regions_.count(); }

	bool permits(const MemoryAccess &access, u64 length) { return resolve(access, length).has_value(); }
	bool read(const MemoryAccess &access, std::span<u8> into);
	bool write(const MemoryAccess &access, std::span<const u8> from);

private:
	struct Region {
		Region(ObjectTable &table, u32 index, const hw::Mpt &mpt, std::unique_ptr<Buffer> contents);

		ObjectTable::Entry entry;
		hw::Mpt cached;
		std::unique_ptr<Buffer>
			bytes; // null for a window, or a region that waits for fast registration
	};

	struct Target {
		Buffer &buffer;
		u64 offset;
	};

	u32 index_in(const Command &command) const;
	void check(u32 index, const hw::Mpt &mpt) const;
	std::unique_ptr<Buffer> open(const hw::Mpt &mpt) const;
	void adopt(u32 index, const hw::Mpt &mpt);
	void reload(u32 index);
	std::optional<Target> resolve(const MemoryAccess &access, u64 length);
	std::optional<Target> resolve_reserved(const MemoryAccess &access);

	Platform platform_;
	const HcaLayout &layout_;
	const TranslationTable &translations_;
	KeyFormat format_;
	Objects<u32, Region> regions_;
	std::set<u32> returned_; // entries that the driver may make valid again by editing them
	BusBuffer whole_bus_;
};

} // namespace ridge::model
