// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/context.hpp"

namespace ridge::verbs {

Status Context::start(ib_udata &udata)
{
	Adapter &adapter = device_.adapter();
	const u32 available =
		extension::feature::liveness_page |
		(adapter.capabilities.relays_requests ? extension::feature::kernel_data_path : 0);
	features_ = TRY(abi::negotiate(udata, available));
	TRY(device_.abi().answer_open(udata, adapter.capabilities));
	if (client() == Client::relayed)
		return {};

	page_ = TRY(adapter.take_doorbell_page());
	records_ = TRY(adapter.chip.user_records(page_.uar, device_.core()));
	return {};
}

// The core tracks the mapping, and takes it away if the device is removed first.
Status Context::map(vm_area_struct &area)
{
	const Capabilities &capabilities = device_.capabilities();
	TRY(require(vma_pages(&area) == 1, EINVAL, "a mapping is one page, not %lu", vma_pages(&area)));
	if (has(extension::feature::liveness_page) &&
	    vma_page_offset(&area) == extension::liveness_page_offset)
		return device_.liveness().map(area);

	const abi::Mapping mapping = TRY(device_.abi().decode_mapping(vma_page_offset(&area), capabilities));
	if (mapping != abi::Mapping::clock)
		return map_doorbells(area, mapping == abi::Mapping::blueflame);

	TRY(require(!vma_is_writable(&area), EPERM, "the clock's page can only be read"));
	vma_forbid_writing(&area);
	return from_errno(rdma_user_mmap_io(&core(), &area, raw(*capabilities.clock.for_processes), false));
}

Status Context::map_doorbells(vm_area_struct &area, bool is_blueflame)
{
	TRY(require(client() == Client::direct, EINVAL, "the kernel data path has no doorbell page"));
	const u64 offset =
		page_.bar_offset() + (is_blueflame ? device_.capabilities().uar.blueflame_offset : 0);
	const MmioAddress address = device_.adapter().pci.address_in(Bar::doorbells, offset);
	return from_errno(rdma_user_mmap_io(&core(), &area, raw(address), is_blueflame));
}

Result<Context::PdClaim> Context::take_pd()
{
	auto owned = TRY(make<OwnedPd>());
	owned->number = TRY(device_.adapter().pds.take());
	const PdNumber pd = *owned->number;

	const auto held = lock_.hold();
	TRY(pds_.insert(raw(pd), std::move(owned)));
	return PdClaim{*this, pd};
}

Result<Context::PdClaim> Context::share_pd(PdNumber pd)
{
	const auto held = lock_.hold();
	OwnedPd *owned = pds_.find(raw(pd));
	TRY(require(owned != nullptr, EINVAL, "PD %#x is not this process's", raw(pd)));
	++owned->claims;
	return PdClaim{*this, pd};
}

void Context::take_back(PdNumber pd)
{
	const auto held = lock_.hold();
	if (--pds_.find(raw(pd))->claims == 0)
		pds_.erase(raw(pd));
}

} // namespace ridge::verbs
