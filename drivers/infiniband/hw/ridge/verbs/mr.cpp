// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/mr.hpp"

namespace ridge::verbs {
namespace {

// The card takes the offset into the first page from the region's own start.
Status check_range(const RegionSpec &spec, u64 first_byte)
{
	return require(spec.length > 0 && spec.length - 1 <= ~spec.start &&
		       spec.start % page_size == first_byte % page_size);
}

} // namespace

// Optional flags are hints, and so is HUGETLB. A region that allows binding is harmless without windows.
Status Mr::check_access(int access)
{
	constexpr int known = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE |
			      IB_ACCESS_REMOTE_ATOMIC | IB_ACCESS_MW_BIND | IB_ACCESS_HUGETLB |
			      IB_ACCESS_OPTIONAL;
	return require((access & ~known) == 0, EOPNOTSUPP);
}

Result<MptSpec> Mr::cover(const Pd &, const ProcessMemory &source)
{
	pages_ = TRY(pin(source.address, spec_));
	address_ = source.address;
	return MptSpec{MptKind::region, spec_, &pages_.translation};
}

Result<MptSpec> Mr::cover(const Pd &, const DmaBuf &source)
{
	TRY(check_range(spec_, source.offset));
	auto memory = TRY(UserMemory::pin_shared(device_.core(), source.descriptor, source.offset,
						 spec_.length, spec_.access));
	pages_ = TRY(translate(std::move(memory), spec_.start));
	return MptSpec{MptKind::region, spec_, &pages_.translation};
}

// This and the next reach any memory, so no process's PD may hold one.
Result<MptSpec> Mr::cover(const Pd &pd, AllBusAddresses)
{
	TRY(require(pd.is_kernel(), EPERM));
	return MptSpec{MptKind::region, spec_, nullptr};
}

Result<MptSpec> Mr::cover(const Pd &pd, FastPages source)
{
	TRY(require(pd.is_kernel(), EPERM));
	TRY(require(source.count > 0 && source.count <= device_.capabilities().max_fast_pages));
	max_listed_ = source.count;
	// The card reads past the list's end, so it gets a page to itself.
	page_list_ = TRY(device_.adapter().pci.dma().allocate(hw::icm_page_size));
	pages_.translation = TRY(regions().reserve(std::bit_ceil(source.count)));
	return MptSpec{MptKind::fast, spec_, &pages_.translation};
}

Result<Mr::Pages> Mr::pin(UserAddress address, const RegionSpec &spec)
{
	TRY(check_range(spec, raw(address)));
	return translate(TRY(UserMemory::pin(device_.core(), address, spec.length, spec.access)), spec.start);
}

Result<Mr::Pages> Mr::translate(UserMemory memory, u64 start)
{
	const std::size_t size = memory.best_page_size(device_.capabilities().page_sizes, start);
	TRY(require(size > 0));
	auto translation = TRY(regions().translate(memory.pages(size), log2_up(size)));
	return Pages{std::move(memory), std::move(translation)};
}

// The firmware may refuse only for windows. Any other refusal is a failed teardown, which the destructor
// deals with.
Status Mr::remove(ib_mr *mr)
{
	Mr &self = of(mr);
	if (Pd::of(mr->pd).has_windows())
		TRY(self.regions().withdraw(self.region_));
	destroy(mr);
	kvfree(mr);
	return {};
}

Status Mr::change(int changes, const Pd &pd, UserAddress address, const Range &range, int access)
{
	TRY(require(address_.has_value(), EOPNOTSUPP));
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
	core().page_size = 1U << pages_.translation.log_page_size;
	return {};
}

int Mr::list_pages(scatterlist *elements, int count, unsigned int *offset)
{
	if (!page_list_)
		return -EINVAL;
	listed_ = 0;
	return ib_sg_to_pages(&core(), elements, count, offset,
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

} // namespace ridge::verbs
