// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/context.hpp"

#include "rdma/direct_client.hpp"
#include "rdma/relayed_client.hpp"

namespace ridge::rdma {

Status Context::start(ib_udata &udata)
{
	Adapter &adapter = device_.adapter();
	const u32 available =
		extension::feature::liveness_page |
		(adapter.capabilities.relays_requests ? extension::feature::kernel_data_path : 0) |
		(adapter.capabilities.queues_are_regions ? extension::feature::qp_buffers : 0);
	features_ = TRY(abi::negotiate(udata, available));
	TRY(device_.abi().answer_open(udata, adapter.capabilities));
	if (has(extension::feature::kernel_data_path))
		client_ = TRY(make<RelayedClient>(adapter));
	else
		client_ = TRY(make_started<DirectClient>(device_));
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
	if (mapping != abi::Mapping::clock) {
		const bool is_blueflame = mapping == abi::Mapping::blueflame;
		const MmioAddress page = TRY(client_->doorbell_page(is_blueflame));
		return from_errno(rdma_user_mmap_io(&ib(), &area, raw(page), is_blueflame));
	}

	TRY(require(!vma_is_writable(&area), EPERM, "the clock's page can only be read"));
	vma_forbid_writing(&area);
	return from_errno(rdma_user_mmap_io(&ib(), &area, raw(*capabilities.clock.for_processes), false));
}

Result<Context::PdClaim> Context::take_pd()
{
	auto owned = TRY(make<OwnedPd>());
	owned->number = TRY(device_.adapter().numbers.pds.take());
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

} // namespace ridge::rdma
