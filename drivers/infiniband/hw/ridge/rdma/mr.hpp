// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Memory regions.
#pragma once

#include "rdma/pd.hpp"
#include "rdma/user_memory.hpp"

namespace ridge::rdma {

// What it covers is one of these four.
class Mr : public Embedded<Mr, ib_mr> {
public:
	struct ProcessMemory {
		UserAddress address;
	};
	struct DmaBuf {
		int descriptor;
		u64 offset;
	};
	struct AllBusAddresses {};
	// Work requests give it its memory, in up to this many pages.
	struct FastPages {
		u32 count;
	};

	// The addresses by which a region is known.
	struct Range {
		u64 start;
		u64 length;
	};

	template <class Source>
	static Result<ib_mr *> add(ib_pd &pd, const Source &source, const Range &range, int access)
	{
		TRY(check_access(access));
		return allocate(pd.device, Pd::of(&pd), source, range, access);
	}
	// Fails only with EBUSY, while windows are bound to the region.
	static Status remove(ib_mr *mr, ib_udata *udata);

	explicit Mr(ib_mr &mr) : Embedded(mr), device_(Device::of(mr.device)) {}
	template <class Source>
	Status start(const Pd &pd, const Source &source, const Range &range, int access)
	{
		spec_ = {pd.number(), range.start, range.length, static_cast<u32>(access)};
		region_ = TRY(regions().create(TRY(cover(pd, source))));
		ib().lkey = ib().rkey = region_.key;
		ib().page_size = 1U << pages_.translation.log_page_size;
		return {};
	}

	// `changes` are ib_mr_rereg_flags. The key stays, and a request that is refused changes nothing.
	Status change(int changes, const Pd &pd, UserAddress address, const Range &range, int access);

	// For the next fast registration. Returns the number of elements that fit, or a negative errno.
	int list_pages(scatterlist *elements, int count, unsigned int *offset);
	BusAddress page_list() const { return page_list_->bus; }

private:
	struct Pages {
		UserMemory memory;
		Translation translation;
	};

	static Status check_access(int access);
	Regions &regions() const { return device_.adapter().regions; }

	Result<MptSpec> cover(const Pd &pd, const ProcessMemory &source);
	Result<MptSpec> cover(const Pd &pd, const DmaBuf &source);
	Result<MptSpec> cover(const Pd &pd, AllBusAddresses);
	Result<MptSpec> cover(const Pd &pd, FastPages source);
	Result<Pages> pin(UserAddress address, const RegionSpec &spec);
	Result<Pages> translate(UserMemory memory, std::size_t size);
	int list_page(BusAddress page);

	Device &device_;
	RegionSpec spec_{};
	std::optional<UserAddress> address_;
	u32 max_listed_ = 0;
	u32 listed_ = 0;

	Dma::Block page_list_;
	Pages pages_;
	Region region_;
};

} // namespace ridge::rdma
