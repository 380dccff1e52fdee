// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A process's open device: its doorbell page, and what it holds that the card knows by number alone.
#pragma once

#include "verbs/device.hpp"

namespace ridge::verbs {

// Whom an object is for. Objects of different kinds of client never work together.
enum class Client : u8 {
	kernel,
	direct,	 // A process that has the queues in its own memory, and rings doorbells itself.
	relayed, // A process that posts and polls through the kernel. It has none of the kernel's privileges.
};

class Context : public Embedded<Context, ib_ucontext> {
public:
	using Embedded::of;
	static Context &of(ib_udata &udata) { return of(rdma_udata_to_context(&udata)); }
	static Client client_of(ib_udata *udata) { return udata ? of(*udata).client() : Client::kernel; }
	// For a queue in the kernel's memory. Only a relayed client pays.
	static Result<MemoryCharge> charge(Client client, std::size_t bytes)
	{
		return client == Client::relayed ? MemoryCharge::create(bytes) : MemoryCharge{};
	}

	// A PD number that is this process's.
	using PdClaim = Lease<Context, PdNumber>;

	explicit Context(ib_ucontext &context) : Embedded(context), device_(Device::of(context.device)) {}
	Status start(ib_udata &udata);

	Status map(vm_area_struct &area);

	Client client() const
	{
		return has(extension::feature::kernel_data_path) ? Client::relayed : Client::direct;
	}
	UarIndex uar() const
	{
		return client() == Client::direct ? page_.uar : device_.adapter().kernel_uar();
	}
	// Only for a direct client.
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

	bool has(u32 feature) const { return (features_ & feature) != 0; }
	Status map_doorbells(vm_area_struct &area, bool is_blueflame);

	friend PdClaim;
	void take_back(PdNumber pd);

	Device &device_;
	u32 features_ = 0; // Of Ridge's extension.
	DoorbellPage page_;
	Box<UserRecords> records_;
	Mutex<"ridge.context"> lock_; // Guards pds_ and their claims.
	OwningTable<OwnedPd> pds_;
};

} // namespace ridge::verbs
