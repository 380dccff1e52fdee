// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A process's open device: its kind of client, and what it holds that the card knows by number alone.
#pragma once

#include "rdma/device.hpp"
#include "rdma/wq_numbers.hpp"

namespace ridge::rdma {

class Context : public Embedded<Context, ib_ucontext> {
public:
	using Embedded::of;
	static Context &of(ib_udata &udata) { return of(rdma_udata_to_context(&udata)); }
	static Client &client_of(ib_device *device, ib_udata *udata)
	{
		return udata ? of(*udata).client() : Device::of(device).kernel_client();
	}

	// A PD number that is this process's.
	using PdClaim = Lease<Context, PdNumber>;

	explicit Context(ib_ucontext &context) : Embedded(context), device_(Device::of(context.device)) {}
	Status start(ib_udata &udata);

	Status map(vm_area_struct &area);

	Client &client() const { return *client_; }
	WqNumbers &wq_numbers() { return wq_numbers_; }

	Result<PdClaim> take_pd();
	// For a PD that a request names by number. The claim keeps the number from passing to another
	// process, even if the PD is deallocated.
	Result<PdClaim> share_pd(PdNumber pd);

private:
	struct OwnedPd {
		ObjectTable<PdNumber>::Entry number;
		u32 claims = 1;
	};

	bool has(u32 feature) const { return (features_ & feature) != 0; }

	friend PdClaim;
	void take_back(PdNumber pd);

	Device &device_;
	u32 features_ = 0; // Of Ridge's extension.
	Box<Client> client_;
	WqNumbers wq_numbers_{device_.adapter()};
	Mutex<"ridge.context"> lock_; // Guards pds_ and their claims.
	OwningTable<OwnedPd> pds_;
};

} // namespace ridge::rdma
