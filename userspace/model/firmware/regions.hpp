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
	bool windows = true;
	bool type_2_windows = false;
	bool has_length_bit_64 = false;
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
	// False, with the reason in the log, if the change is not allowed.
	bool change(const KeyUser &user, const KeyChange &change);

private:
	// The part of a region that a window shows.
	struct Frame {
		u32 region; // its index
		u64 offset;
	};

	// A region or a window.
	struct Region {
		Region(ObjectTable &table, u32 index, const hw::Mpt &mpt, std::unique_ptr<Buffer> contents);
		void update(const hw::Mpt &mpt);

		ObjectTable::Entry entry;
		hw::Mpt cached;
		std::unique_ptr<Buffer> bytes;		       // of a valid region
		std::optional<Frame> frame;		       // of a bound window
		std::unique_ptr<ContextMemory::Pin> page_room; // of a region for fast registration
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
	void forget(u32 index);
	u32 entry_key(u32 key) const { return format_.rotated ? hw::unrotated_key(key) : key; }
	u32 index_of(u32 key) const { return regions_.table().index_of(entry_key(key)); }
	Region *find(u32 key);
	std::nullopt_t deny(const MemoryAccess &access, const std::string &reason) const;
	std::optional<Target> resolve(const MemoryAccess &access, u64 length);
	std::optional<Target> resolve_reserved(const MemoryAccess &access);

	// key_changes.cpp. Each throws a Refusal before it changes the entry.
	Region &require(const KeyUser &user, u32 key);
	void apply(const KeyUser &user, const Invalidation &request);
	void apply(const KeyUser &user, const Binding &request);
	void apply(const KeyUser &user, const FastRegistration &request);
	Frame frame_for(const KeyUser &user, const Binding &request);
	std::vector<u8> read_page_list(const FastRegistration &request, u64 pages) const;
	void unbind(Region &window);

	Platform platform_;
	const HcaLayout &layout_;
	const TranslationTable &translations_;
	KeyFormat format_;
	Objects<u32, Region> regions_;
	std::set<u32> returned_;	   // entries that the driver may make valid again by editing them
	std::multiset<u32> under_windows_; // a region's index, once for each window bound to it
	BusBuffer whole_bus_;
};

} // namespace ridge::model
