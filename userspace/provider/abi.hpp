// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What differs between the mlx4 and the mthca uverbs ABI.
#pragma once

#include "rdma_core.hpp"
#include "result.hpp"
#include "ridge/abi/extension.hpp"
#include "ridge/queue/geometry.hpp"

namespace ridge::provider {

class Context;
struct Cq;
struct Qp;
struct QueueMemory;
struct Srq;
struct Wq;

// What the kernel says of a new context.
struct ContextFacts {
	u32 qp_table_size;
	u32 cqe_size;
	u32 blueflame_size;
	u32 blueflame_count;
	u32 record_context_size;
	u32 features; // of Ridge's extension
};

// Asks for a context, with the features that are `wanted` if the module is Ridge's. `answer` is the stock
// ABI's, and at most as large as extension::Answer::stock.
Result<ContextFacts> request_context(verbs_context &context, u32 wanted, void *answer,
				     std::size_t answer_size);

// Where the card's clock is, if it has one that processes may read.
struct ClockPlace {
	u32 page;
	u64 offset;
};

// What a device query gives beside the attributes.
struct DeviceFacts {
	u64 firmware_version;
	std::optional<ClockPlace> clock;
	// For RSS.
	u64 hashed_fields;
	u8 hash_functions;
};

struct Abi {
	u32 driver_id;
	// So that a hopeless request fails before its memory is allocated. The kernel has the last word.
	u32 max_completions;
	// How many digits of the firmware version's last part tools are used to seeing.
	int firmware_patch_digits;
	// What follows the core's part of a command to register memory. It is all zeroes.
	u32 registration_size;
	// What the kernel may offer, but this provider lacks.
	u64 hidden_capabilities;

	Result<ContextFacts> (*open)(verbs_context &, u32 abi_version, u32 wanted);
	Result<DeviceFacts> (*query_device)(ibv_context &, const ibv_query_device_ex_input *,
					    ibv_device_attr_ex &, std::size_t size);
	// The object's buffer and records are ready. These give it to the kernel.
	Result<CqNumber> (*create_cq)(Context &, Cq &, QueueMemory &, const ibv_cq_init_attr_ex &);
	Status (*resize_cq)(Context &, Cq &, QueueMemory &, u32 capacity);
	Result<SrqNumber> (*create_srq)(Context &, Srq &, ibv_srq_init_attr_ex);
	// May lower the limits in the QP's geometry.
	Status (*create_qp)(Context &, Qp &, ibv_qp_init_attr_ex);
	// The code in an address vector. A rate that means nothing is the port's.
	Result<u8> (*encode_rate)(Context &, u8 port, u8 rate);
};

extern const Abi mlx4_abi;
extern const Abi mthca_abi;

// Only the mlx4 ABI has these.
Status create_wq(Wq &wq, ibv_context &context, ibv_wq_init_attr attributes);
Status modify_wq(Wq &wq, ibv_wq_attr &attributes);
Status create_spreader(Qp &qp, ibv_context &context, ibv_qp_init_attr_ex attributes);

} // namespace ridge::provider
