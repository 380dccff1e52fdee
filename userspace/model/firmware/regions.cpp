// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/regions.hpp"

#include "ridge/hw/connectx/contexts.hpp"
#include "ridge/hw/infinihost/contexts.hpp"

namespace ridge::model {

namespace {

using hw::Mpt;
using hw::MptStatus;
using ConnectXMpt = hw::connectx::Mpt;

bool grants(const Mpt &mpt, Right right)
{
	switch (right) {
	case Right::local_read:
		return mpt.get(Mpt::local_read);
	case Right::local_write:
		return mpt.get(Mpt::local_write);
	case Right::remote_read:
		return mpt.get(Mpt::remote_read);
	case Right::remote_write:
		return mpt.get(Mpt::remote_write);
	case Right::remote_atomic:
		return mpt.get(Mpt::atomic);
	}
	return false;
}

} // namespace

Regions::Region::Region(ObjectTable &table, u32 index, const Mpt &mpt, std::unique_ptr<Buffer> contents)
	: entry(table, index), cached(mpt), bytes(std::move(contents))
{
	entry.store(bytes_of(mpt));
}

void Regions::Region::update(const Mpt &mpt)
{
	cached = mpt;
	entry.store(bytes_of(mpt));
}

Regions::Regions(const Platform &platform, const HcaLayout &layout, const TranslationTable &translations,
		 KeyFormat format)
	: platform_(platform), layout_(layout), translations_(translations), format_(format),
	  regions_(platform, layout.mpts, layout.mpts.reserved),
	  whole_bus_(platform.master, BusAddress{}, ~0ULL)
{
	if (format.sinai_keys && layout.mpts.contexts.entries > 1U << hw::infinihost::log_max_sinai_mpts)
		refuse(Rule::sinai_key, Status::bad_parameter, "the MPT is too large for Sinai's key form");
}

u32 Regions::index_in(const Command &command) const
{
	if (command.modifier() >= layout_.mpts.contexts.entries)
		refuse(Status::bad_index, "index %#x is outside the MPT", command.modifier());
	return command.modifier();
}

void Regions::check(u32 index, const Mpt &mpt) const
{
	const u32 key = mpt.get(Mpt::key);
	if (regions_.table().index_of(key) != index)
		refuse(Rule::key_match, Status::bad_parameter, "key %#x does not belong at index %#x", key,
		       index);
	if (format_.sinai_keys && key != hw::infinihost::sinai_key(key))
		refuse(Rule::sinai_key, Status::bad_parameter, "key %#x lacks Sinai's form", key);
	if (!mpt.get(Mpt::is_region) &&
	    !(mpt.get(ConnectXMpt::binds_to_qp) ? format_.type_2_windows : format_.windows))
		refuse(Status::bad_parameter, "the card lacks such windows, or INIT_HCA left them off");
	layout_.require_usable(mpt.get(Mpt::pd));
}

std::unique_ptr<Buffer> Regions::open(const Mpt &mpt) const
{
	const u64 start = mpt.get(Mpt::start);
	const u64 length = mpt.get(Mpt::length);
	if (!mpt.get(Mpt::is_region) || mpt.get(Mpt::status) != MptStatus::valid)
		return nullptr;
	if (mpt.get(Mpt::physical))
		return std::make_unique<BusBuffer>(platform_.master, BusAddress{start}, length);
	return translations_.open({mpt.get(Mpt::mtt_address), format_.log_page_size(mpt), start, length});
}

void Regions::adopt(u32 index, const Mpt &mpt)
{
	check(index, mpt);
	auto page_room =
		mpt.get(ConnectXMpt::fast_register_enable)
			? translations_.reserve(mpt.get(Mpt::mtt_address), mpt.get(ConnectXMpt::mtt_capacity))
			: nullptr;
	regions_.create(index, mpt, open(mpt)).page_room = std::move(page_room);
	returned_.erase(index);
}

void Regions::hand_over(Command &command)
{
	auto mpt = command.read_mailbox<Mpt>();
	if (mpt.get(Mpt::status) != MptStatus::free)
		mpt.set(Mpt::status, MptStatus::valid);
	if (format_.has_length_bit_64 && mpt.get(ConnectXMpt::length_bit_64))
		mpt.set(Mpt::length, ~0ULL);
	adopt(index_in(command), mpt);
}

void Regions::take_back(Command &command)
{
	const u32 index = index_in(command);
	Region &region = regions_.require(index);
	if (under_windows_.contains(index))
		refuse(Status::windows_bound, "region %#x still has windows", index);
	const Mpt returned = Mpt{region.cached}.set(Mpt::status, MptStatus::software);
	command.return_context(bytes_of(returned));
	region.entry.store(bytes_of(returned));
	forget(index);
	returned_.insert(index);
}

void Regions::forget(u32 index)
{
	if (Region *region = regions_.find(index))
		unbind(*region);
	regions_.erase(index);
}

void Regions::query(Command &command)
{
	const u32 index = index_in(command);
	command.reply(
		Mpt{regions_.require(index).cached}.set(Mpt::window_count, under_windows_.count(index)));
}

void Regions::synchronise()
{
	for (const auto &[index, region] : regions_)
		if (!region.entry.intact())
			returned_.insert(index);
	for (const u32 index : std::set{returned_}) {
		forget(index);
		reload(index);
	}
}

// The page may have been unmapped since, and another mapped in its place with anything in it.
void Regions::reload(u32 index)
{
	Mpt mpt;
	if (!platform_.memory.read(layout_.mpts.contexts.entry(index), writable_bytes_of(mpt)) ||
	    regions_.table().index_of(mpt.get(Mpt::key)) != index) {
		returned_.erase(index);
	} else if (mpt.get(Mpt::status) != MptStatus::software) {
		platform_.monitor.trace("mpt").number("index", index).bytes("data", bytes_of(mpt));
		adopt(index, mpt);
	}
}

// Any program can put this key in a WQE, so a refusal is the card's answer and not the driver's fault.
std::optional<Regions::Target> Regions::resolve_reserved(const MemoryAccess &access)
{
	if (access.reserved_lkey_allowed &&
	    (access.right == Right::local_read || access.right == Right::local_write))
		return Target{whole_bus_, access.address};
	return deny(access, "is the reserved L_Key, which serves only the kernel's own requests");
}

Regions::Region *Regions::find(u32 key)
{
	Region *region = regions_.find(index_of(key));
	if (region && !region->entry.intact())
		platform_.monitor.broken(Rule::translation_cache,
					 "the MPT entry of key %#x changed without SYNC_TPT", key);
	return region;
}

// An access to a queue's own buffer is no QP's data, and no program's mistake.
std::nullopt_t Regions::deny(const MemoryAccess &access, const std::string &reason) const
{
	const bool local = access.right == Right::local_read || access.right == Right::local_write;
	if (access.qp != QpNumber{})
		platform_.monitor.explain(access.qp, "%s %#x %s", local ? "L_Key" : "a peer's R_Key",
					  access.key, reason.c_str());
	return std::nullopt;
}

std::optional<Regions::Target> Regions::resolve(const MemoryAccess &access, u64 length)
{
	if (access.key == format_.reserved_lkey)
		return resolve_reserved(access);
	const Region *region = find(access.key);
	if (!region || region->cached.get(Mpt::key) != entry_key(access.key))
		return deny(access, "names no memory region");
	if (!region->bytes && !region->frame)
		return deny(access, "was invalidated, or is not bound");

	const Mpt &mpt = region->cached;
	const u64 start = mpt.get(Mpt::start);
	u64 offset = access.address - start;
	if (mpt.get(Mpt::pd) != access.pd)
		return deny(access, "belongs to another PD");
	if (!grants(mpt, access.right))
		return deny(access, formatted("lacks %s", name_of(access.right)));
	if (access.address < start || !fits_in(mpt.get(Mpt::length), offset, length))
		return deny(access,
			    formatted("covers %llu bytes at %#llx, and the request needs %llu at %#llx",
				      mpt.get(Mpt::length), start, length, access.address));

	if (region->frame) {
		if (mpt.get(ConnectXMpt::binds_to_qp) && mpt.get(ConnectXMpt::bound_qp) != access.qp)
			return deny(access, "is a window of another QP");
		offset += region->frame->offset;
		region = regions_.find(region->frame->region);
	}
	if (!region || !region->bytes)
		return deny(access, "is a window on a region that has gone");
	return Target{*region->bytes, offset};
}

bool Regions::read(const MemoryAccess &access, std::span<u8> into)
{
	const auto target = resolve(access, into.size());
	return target && target->buffer.read(target->offset, into);
}

bool Regions::write(const MemoryAccess &access, std::span<const u8> from)
{
	const auto target = resolve(access, from.size());
	return target && target->buffer.write(target->offset, from);
}

} // namespace ridge::model
