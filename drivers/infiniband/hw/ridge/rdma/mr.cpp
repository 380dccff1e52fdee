// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/mr.hpp"

namespace ridge::rdma {
namespace {

static_assert(access::local_write == IB_ACCESS_LOCAL_WRITE &&
	      access::remote_write == IB_ACCESS_REMOTE_WRITE &&
	      access::remote_read == IB_ACCESS_REMOTE_READ &&
	      access::remote_atomic == IB_ACCESS_REMOTE_ATOMIC && access::bind_windows == IB_ACCESS_MW_BIND);

// The card takes the offset into the first page from the region's own start.
Status check_start(const RegionSpec &spec, u64 first_byte)
{
	return require(spec.start % page_size == first_byte % page_size, EINVAL,
		       "a region starts %llu bytes into a page, and its memory %llu", spec.start % page_size,
		       first_byte % page_size);
}

} // namespace

// Optional flags are hints, and so is HUGETLB. A region that allows binding is harmless without windows.
// ZERO_BASED means nothing to the stock drivers either: a region's start is given apart.
Status Mr::check_access(int access)
{
	constexpr int known = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE |
			      IB_ACCESS_REMOTE_ATOMIC | IB_ACCESS_MW_BIND | IB_ACCESS_HUGETLB |
			      IB_ZERO_BASED | IB_ACCESS_OPTIONAL;
	return require((access & ~known) == 0, EOPNOTSUPP, "a region has no access flags %#x",
		       access & ~known);
}

Result<MptSpec> Mr::cover(const Pd &, const ProcessMemory &source)
{
	pages_ = TRY(pin(source.address, spec_));
	address_ = source.address;
	return MptSpec{MptKind::region, spec_, &pages_.translation};
}

Result<MptSpec> Mr::cover(const Pd &, const DmaBuf &source)
{
	TRY(check_start(spec_, source.offset));
	auto memory = TRY(UserMemory::pin_shared(device_.ib(), source.descriptor, source.offset, spec_.length,
						 spec_.access));
	const std::size_t size = memory.best_page_size(device_.capabilities().page_sizes, spec_.start);
	pages_ = TRY(translate(std::move(memory), size));
	return MptSpec{MptKind::region, spec_, &pages_.translation};
}

// This and the next reach any memory, so no process's PD may hold one.
Result<MptSpec> Mr::cover(const Pd &pd, AllBusAddresses)
{
	TRY(require(pd.is_kernel(), EPERM, "PD %#x is a process's, and gets no region for all of memory",
		    raw(pd.number())));
	return MptSpec{MptKind::region, spec_, nullptr};
}

Result<MptSpec> Mr::cover(const Pd &pd, FastPages source)
{
	TRY(require(pd.is_kernel(), EPERM, "PD %#x is a process's, and gets no fast region",
		    raw(pd.number())));
	const u32 most = device_.capabilities().max_fast_pages;
	TRY(require(source.count > 0 && source.count <= most, EINVAL,
		    "a fast region has from 1 to %u pages, not %u", most, source.count));
	max_listed_ = source.count;
	// The card reads past the list's end, so it gets a page to itself.
	page_list_ = TRY(device_.adapter().pci.dma().allocate(hw::icm_page_size));
	pages_.translation = TRY(regions().reserve(std::bit_ceil(source.count)));
	return MptSpec{MptKind::fast, spec_, &pages_.translation};
}

Result<Mr::Pages> Mr::pin(UserAddress address, const RegionSpec &spec)
{
	TRY(check_start(spec, raw(address)));
	auto memory = TRY(UserMemory::pin(device_.ib(), address, spec.length, spec.access));
	// The core finds no page size for a region of no bytes, nor for one whose addresses wrap.
	if (spec.length == 0)
		return translate(std::move(memory), page_size);
	const bool wraps = spec.length - 1 > ~spec.start;
	const std::size_t size = wraps ? memory.best_page_size(page_size, raw(address))
				       : memory.best_page_size(device_.capabilities().page_sizes, spec.start);
	return translate(std::move(memory), size);
}

Result<Mr::Pages> Mr::translate(UserMemory memory, std::size_t size)
{
	TRY(require(size > 0, EINVAL, "no page size of the card's suits the region's memory"));
	auto translation = TRY(regions().translate(memory.pages(size), log2_up(size)));
	return Pages{std::move(memory), std::move(translation)};
}

// The firmware may refuse for windows. Without any, that is believed only if a process is there to try again.
// Any other refusal is a failed teardown, and fences the card.
Status Mr::remove(ib_mr *mr, ib_udata *udata)
{
	Mr &self = of(mr);
	if (Pd::of(mr->pd).has_windows() || (udata && ib_is_process_request(udata)))
		TRY(self.regions().withdraw(self.region_));
	free(mr);
	return {};
}

Status Mr::change(int changes, const Pd &pd, UserAddress address, const Range &range, int access)
{
	TRY(require(address_.has_value(), EOPNOTSUPP,
		    "only a region of a process's own memory can be changed"));
	RegionSpec spec = spec_;
	spec.pd = pd.number();
	if (changes & IB_MR_REREG_ACCESS) {
		TRY(check_access(access));
		spec.access = access;
	}
	const bool moves = changes & IB_MR_REREG_TRANS;
	if (moves) {
		spec.start = range.start;
		spec.length = range.length;
	} else {
		address = *address_;
	}

	// Pages that were pinned for reading may be shared with other processes, or with a file.
	const bool needs_pages = moves || (ib_access_writable(spec.access) && !pages_.memory.is_writable());
	Pages fresh;
	if (needs_pages)
		fresh = TRY(pin(address, spec));

	TRY(regions().withdraw(region_));
	TRY(regions().reinstate(region_,
				{MptKind::region, spec, &(needs_pages ? fresh : pages_).translation}));
	if (needs_pages)
		std::swap(pages_, fresh);
	spec_ = spec;
	address_ = address;
	ib().page_size = 1U << pages_.translation.log_page_size;
	return {};
}

int Mr::list_pages(scatterlist *elements, int count, unsigned int *offset)
{
	if (!page_list_)
		return to_errno(refuse(EINVAL, "only a fast region takes a list of pages"));
	listed_ = 0;
	return ib_sg_to_pages(&ib(), elements, count, offset,
			      [](ib_mr *mr, u64 page) { return of(mr).list_page(BusAddress{page}); });
}

int Mr::list_page(BusAddress page)
{
	using hw::Mtt;
	if (listed_ == max_listed_)
		return -ENOMEM;
	static_cast<Mtt *>(page_list_->cpu)[listed_++] =
		Mtt{}.set(Mtt::address, page).set(Mtt::present, true);
	return 0;
}

queue::Registration Kernel::registration(const ib_send_wr &request)
{
	const auto &wanted = as<ib_reg_wr>(request);
	const ib_mr &mr = *wanted.mr;
	return {.page_list = Mr::of(&mr).page_list(),
		.address = mr.iova,
		.length = mr.length,
		.key = wanted.key,
		.log_page_size = log2_up(mr.page_size),
		.access = static_cast<u32>(wanted.access)};
}

} // namespace ridge::rdma
