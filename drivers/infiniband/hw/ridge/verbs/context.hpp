// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A process's open device: its doorbell page, and what it holds that the card knows by number alone.
#pragma once

#include "verbs/device.hpp"

namespace ridge::verbs {

class Context : public Embedded<Context, ib_ucontext> {
public:
	using Embedded::of;
	static Context &of(ib_udata &udata) { return of(rdma_udata_to_context(&udata)); }

	// A PD number that is this process's.
	using PdClaim = Lease<Context, PdNumber>;

	explicit Context(ib_ucontext &context) : Embedded(context), device_(Device::of(context.device)) {}
	Status start(ib_udata &udata);

	Status map(vm_area_struct &area);

	UarIndex uar() const { return page_.uar; }
	UserRecords &records() const { return *records_; }

	Result<PdClaim> take_pd();
	// For a PD that a request names by number. The claim keeps the number from passing to another
	// process, even if the PD is deallocated.
	Result<PdClaim> share_pd(PdNumber pd);

private:
	struct OwnedPd {
		ObjectTable<PdNumber>::Entry number;
		u32 claims = 1;
	};

	friend PdClaim;
	void take_back(PdNumber pd);

	Device &device_;
	DoorbellPage page_;
	Box<UserRecords> records_;
	Mutex<"ridge.context"> lock_; // Guards pds_ and their claims.
	OwningTable<OwnedPd> pds_;
};

} // namespace ridge::verbs
