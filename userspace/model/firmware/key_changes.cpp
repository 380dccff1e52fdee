// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What work requests do to the MPT: binding windows, fast registration and invalidation. Only ConnectX has
// them.
#include "model/firmware/regions.hpp"
#include "ridge/hw/connectx/contexts.hpp"
#include "ridge/hw/connectx/wqe.hpp"

namespace ridge::model {

namespace {

using hw::MptStatus;
using hw::connectx::FastRegisterSegment;
using hw::connectx::Mpt;

void require_that(bool condition, const char *complaint)
{
	if (!condition)
		refuse(Status::bad_parameter, "%s", complaint);
}

hw::Mpt with_rights(hw::Mpt mpt, const Rights &rights)
{
	return mpt.set(Mpt::local_read, rights.local_read)
		.set(Mpt::local_write, rights.local_write)
		.set(Mpt::remote_read, rights.remote_read)
		.set(Mpt::remote_write, rights.remote_write)
		.set(Mpt::atomic, rights.remote_atomic);
}

bool lets_peer_write(const Rights &rights)
{
	return rights.remote_write || rights.remote_atomic;
}

} // namespace

bool Regions::change(const KeyUser &user, const KeyChange &change)
{
	try {
		std::visit([&](const auto &request) { apply(user, request); }, change);
		return true;
	} catch (const Refusal &refusal) {
		const u32 key = std::visit([](const auto &request) { return request.key; }, change);
		if (refusal.rule)
			platform_.monitor.broken(*refusal.rule, "key %#x: %s", key, refusal.reason.c_str());
		else
			platform_.monitor.explain(user.qp,
						  "key %#x cannot be bound, registered or invalidated: %s",
						  key, refusal.reason.c_str());
		return false;
	}
}

// Only the key's index counts here. Its last byte is the consumer's, and may be about to change.
Regions::Region &Regions::require(const KeyUser &user, u32 key)
{
	constexpr u32 index_mask = 0xffffff;
	Region *region = find(key);
	if (!region || (region->cached.get(Mpt::key) ^ entry_key(key)) & index_mask)
		refuse(Status::bad_index, "key %#x has no entry", key);
	require_that(region->cached.get(Mpt::pd) == user.pd, "the entry is in another PD");
	return *region;
}

void Regions::unbind(Region &window)
{
	if (window.frame)
		under_windows_.erase(under_windows_.find(window.frame->region));
	window.frame.reset();
}

// An entry that is free already stays so, without an error.
void Regions::apply(const KeyUser &user, const Invalidation &request)
{
	Region &region = require(user, request.key);
	hw::Mpt mpt = region.cached;
	const bool valid = mpt.get(Mpt::status) == MptStatus::valid;
	require_that(request.by_peer ? mpt.get(Mpt::remote_invalidate_enable)
				     : mpt.get(Mpt::local_invalidate_enable),
		     "the entry does not allow invalidation");
	require_that(mpt.get(Mpt::key) == entry_key(request.key) || (!valid && !request.by_peer),
		     "the key is stale");
	require_that(!under_windows_.contains(index_of(request.key)), "the region has windows");
	require_that(!request.by_peer || !region.frame || mpt.get(Mpt::bound_qp) == user.qp,
		     "the window is another QP's");

	unbind(region);
	region.bytes.reset();
	region.update(mpt.set(Mpt::status, MptStatus::free));
}

Regions::Frame Regions::frame_for(const KeyUser &user, const Binding &request)
{
	const Region &region = require(user, request.region_key);
	const hw::Mpt &mpt = region.cached;
	const u64 offset = request.start - mpt.get(Mpt::start);
	require_that(region.bytes && mpt.get(Mpt::key) == entry_key(request.region_key),
		     "the region's key is not valid");
	require_that(mpt.get(Mpt::bind_enable), "the region does not allow windows");
	require_that(mpt.get(Mpt::local_write) || !lets_peer_write(request.rights),
		     "the region is read-only");
	require_that(request.start >= mpt.get(Mpt::start) &&
			     fits_in(mpt.get(Mpt::length), offset, request.length),
		     "the window is outside the region");
	return {index_of(request.region_key), offset};
}

// A type 1 window may be bound again at any time, and a length of 0 unbinds it.
void Regions::apply(const KeyUser &user, const Binding &request)
{
	Region &window = require(user, request.key);
	const hw::Mpt &before = window.cached;
	require_that(!before.get(Mpt::is_region) && before.get(Mpt::binds_to_qp) == request.type_2,
		     "the entry is no window of that type");
	if (request.type_2) {
		require_that(before.get(Mpt::status) == MptStatus::free, "the window is still bound");
		require_that(request.length > 0, "a type 2 window cannot be empty");
	} else {
		require_that(!request.zero_based, "a type 1 window cannot be zero-based");
	}
	const auto frame = request.length ? std::optional{frame_for(user, request)} : std::nullopt;

	unbind(window);
	window.frame = frame;
	if (frame)
		under_windows_.insert(frame->region);
	window.update(with_rights(before, request.rights)
			      .set(Mpt::status, MptStatus::valid)
			      .set(Mpt::key, entry_key(request.key))
			      .set(Mpt::parent_key, frame ? request.region_key : 0)
			      .set(Mpt::bound_qp, request.type_2 ? user.qp : QpNumber{})
			      .set(Mpt::start, request.zero_based ? 0 : request.start)
			      .set(Mpt::length, request.length));
}

// Only a kernel's QP gets this far, so a bad list is the driver's fault.
std::vector<u8> Regions::read_page_list(const FastRegistration &request, u64 pages) const
{
	const u64 size = pages * sizeof(hw::Mtt);
	const u64 address = raw(request.page_list);
	if (address % FastRegisterSegment::page_list_alignment != 0 ||
	    address % hw::icm_page_size + size >= hw::icm_page_size)
		refuse(Rule::mtt_present, Status::bad_parameter,
		       "the page list at %#llx is not aligned, or reaches the end of its page", address);
	std::vector<u8> list(size);
	require_that(list.empty() || platform_.master.read(request.page_list, list, Rule::mtt_present),
		     "the page list is out of reach");
	platform_.monitor.trace("page_list").bytes("data", list);
	return list;
}

void Regions::apply(const KeyUser &user, const FastRegistration &request)
{
	Region &region = require(user, request.key);
	const hw::Mpt &before = region.cached;
	const Rights &rights = request.rights;
	require_that(before.get(Mpt::is_region) && region.page_room,
		     "the entry is not for fast registration");
	require_that(before.get(Mpt::status) == MptStatus::free, "the region was not invalidated");
	require_that(before.get(Mpt::remote_access_enable) ||
			     !(rights.remote_read || lets_peer_write(rights)),
		     "the region does not allow remote access");
	require_that(rights.local_write || !lets_peer_write(rights),
		     "a peer's writes need local write access");

	const PageRun run{before.get(Mpt::mtt_address), request.log_page_size, request.start, request.length,
			  true};
	const u64 pages = translations_.pages_in(run);
	require_that(pages <= before.get(Mpt::mtt_capacity), "the region has no room for that many pages");
	translations_.store(run.mtt_address, read_page_list(request, pages));

	region.bytes = translations_.open(run);
	region.update(with_rights(before, rights)
			      .set(Mpt::status, MptStatus::valid)
			      .set(Mpt::key, entry_key(request.key))
			      .set(Mpt::log_page_size, request.log_page_size)
			      .set(Mpt::start, request.start)
			      .set(Mpt::length, request.length));
}

} // namespace ridge::model
