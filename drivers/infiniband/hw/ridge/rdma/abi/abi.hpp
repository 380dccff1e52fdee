// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What a provider and the kernel say to each other. An Abi decodes a request and checks every value in it,
// so nothing is pinned or allocated for a request that is wrong.
#pragma once

#include "core/qp_spec.hpp"
#include "ridge/abi/extension.hpp"
#include "runtime/rdma.hpp"

namespace ridge::abi {

// Where a process keeps a queue's buffer: an address to pin. If queues are regions, it may give no address,
// and the key of a region that it has registered.
struct UserRing {
	UserAddress address;
	u32 key;
};

struct UserCq {
	UserRing ring;
	// The ring's PD, if the ring is a region. The caller checks that it is the process's own.
	std::optional<PdNumber> pd;
	UserRecord index_record;
	UserRecord arm_record;
};

struct UserSrq {
	UserRing ring;
	UserRecord record;
};

struct UserQp {
	queue::QpGeometry geometry;
	UserRing ring;
	UserRecord send_record;
	UserRecord receive_record;
	bool no_prefetch;
	// What the provider is to be told of the QP's sizes.
	ib_qp_cap granted;
};

struct UserWq {
	queue::QpGeometry geometry;
	UserRing ring;
	UserRecord record;
	u32 range_size; // Of the consecutive numbers that it is to start, or 1 to go on with the last such.
};

enum class Mapping : u8 { doorbells, blueflame, clock };

struct Binding {
	const char *name_pattern;
	rdma_driver_id driver_id;
	u32 version;
	// The provider is chosen by PCI ID alone.
	bool ignores_driver_id;
};

class Abi {
public:
	virtual Binding binding(const Capabilities &capabilities) const = 0;

	virtual Status answer_open(ib_udata &udata, const Capabilities &capabilities) const = 0;
	virtual Status answer_query(ib_udata &udata, const Capabilities &capabilities) const = 0;
	virtual Result<Mapping> decode_mapping(u64 page_offset, const Capabilities &capabilities) const = 0;

	virtual Result<UserCq> decode_cq(ib_udata &udata, const Capabilities &capabilities) const = 0;
	virtual Result<UserRing> decode_resize(ib_udata &udata) const = 0;
	virtual Result<UserSrq> decode_srq(ib_udata &udata, const Capabilities &capabilities) const = 0;
	virtual Result<UserQp> decode_qp(ib_udata &udata, const Capabilities &capabilities,
					 const queue::QpDemand &demand) const = 0;

protected:
	~Abi() = default;
};

const Abi &mlx4();
const Abi &mthca();

// Only the mlx4 ABI has these.
Result<UserWq> decode_wq(ib_udata &udata, const Capabilities &capabilities, u32 requests, u32 entries);
// It leaves out the QPs to spread over.
Result<Spread> decode_spread(ib_udata &udata, const EthernetCapabilities &capabilities);

// Answers a provider's offer of Ridge's extension, and returns the features that are granted: those of
// `available` that it wants. A stock provider makes no offer, and gets none. It comes before answer_open().
Result<u32> negotiate(ib_udata &udata, u32 available);

// For a request that has no part of the driver's.
Status decode_nothing(ib_udata &udata);

// In both ABIs, the answer to making a PD, a CQ or an SRQ is the card's number for it.
Status answer_number(ib_udata &udata, u32 number);

// The sizes that a consumer may count on.
ib_qp_cap capacity_of(const queue::QpGeometry &geometry);

// Refuses a demand that is beyond the card's limits.
Result<queue::QpGeometry> geometry_for(const queue::Limits &limits, const queue::QpDemand &demand);

} // namespace ridge::abi
