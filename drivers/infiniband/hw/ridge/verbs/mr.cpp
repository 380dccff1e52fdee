// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/mr.hpp"

namespace ridge::verbs {
namespace {

// Optional flags are hints, and so is HUGETLB. A region that allows binding is harmless without windows.
constexpr int known_access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE |
			     IB_ACCESS_REMOTE_ATOMIC | IB_ACCESS_MW_BIND | IB_ACCESS_HUGETLB |
			     IB_ACCESS_OPTIONAL;

} // namespace

Result<ib_mr *> Mr::register_user(ib_pd &pd, UserAddress address, u64 length, u64 start, int access)
{
	// The card takes the offset into the first page from the region's own start.
	TRY(require(length > 0 && length - 1 <= ~start && start % page_size == raw(address) % page_size));
	return allocate(pd, {Pd::of(&pd).number(), start, length, access}, address);
}

Result<ib_mr *> Mr::register_physical(ib_pd &pd, int access)
{
	TRY(require(Pd::of(&pd).is_kernel(), EPERM));
	return allocate(pd, {Pd::of(&pd).number(), 0, ~0ULL, access}, std::nullopt);
}

Result<ib_mr *> Mr::allocate(ib_pd &pd, const RegionSpec &spec, std::optional<UserAddress> address)
{
	TRY(require((spec.access & ~known_access) == 0, EOPNOTSUPP));
	Handle<ib_mr, kvfree> mr{static_cast<ib_mr *>(kvzalloc(allocation_size(), GFP_KERNEL))};
	TRY(require(bool{mr}, ENOMEM));
	TRY(create(mr.get(), *pd.device, spec, address));
	return mr.leak();
}

Status Mr::start(ib_device &device, const RegionSpec &spec, std::optional<UserAddress> address)
{
	Regions &regions = Device::of(&device).adapter().regions;
	if (address) {
		memory_ = TRY(UserMemory::pin(device, *address, spec.length, spec.access));
		translation_ = TRY(regions.translate(memory_.pages()));
	}
	region_ = TRY(regions.create(spec, address ? &translation_ : nullptr));
	core().lkey = core().rkey = region_.key;
	core().page_size = page_size;
	return {};
}

void Mr::deregister(ib_mr *mr)
{
	destroy(mr);
	kvfree(mr);
}

} // namespace ridge::verbs
