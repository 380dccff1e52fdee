// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What differs between the mlx4 and the mthca uverbs ABI. Each function returns 0 or an errno value.
#pragma once

#include "rdma_core.hpp"
#include "ridge/queue/format.hpp"

namespace ridge::provider {

class Context;
struct Cq;
struct Qp;
struct Srq;

// What the kernel says of a new context.
struct ContextFacts {
	u32 qp_table_size;
	u32 cqe_size;
	u32 blueflame_size;
	u32 record_context_size;
};

struct Abi {
	u32 driver_id;
	// So that a hopeless request fails before its memory is allocated. The kernel has the last word.
	u32 max_completions;
	// How many digits of the firmware version's last part tools are used to seeing.
	int firmware_patch_digits;
	// What follows the core's part of a command to register memory. It is all zeroes.
	u32 registration_size;

	int (*open)(verbs_context &, u32 abi_version, ContextFacts &);
	// The object's buffer and records are ready. These give it to the kernel.
	int (*create_cq)(Context &, Cq &, const ibv_cq_init_attr_ex &, CqNumber &);
	int (*create_srq)(ibv_pd &, Srq &, ibv_srq_init_attr, SrqNumber &);
	// May lower the limits in the QP's geometry.
	int (*create_qp)(ibv_pd &, Qp &, ibv_qp_init_attr);
	// The code in an address vector for a rate other than IBV_RATE_MAX.
	int (*encode_rate)(Context &, u8 port, ibv_rate, u8 &code);
};

extern const Abi mlx4_abi;
extern const Abi mthca_abi;

} // namespace ridge::provider
