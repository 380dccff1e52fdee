// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A workload that uses every verb in a fixed order, with nothing left to chance.
#pragma once

#include "support/verbs.hpp"

namespace ridge::test {

inline constexpr u16 own_lid = 0x1230;
inline constexpr u8 own_lmc = 2;

// Names what follows in the model's trace.
void step(const std::string &name);

// Does a subnet manager's work for port 1, and sends MADs through both special QPs.
void manage_port(const std::string &device);
// Sends a MAD through QP1 of an Ethernet port, from one of its GIDs to the same.
void ask_for_counters(const Port &port);

// A port, and registered memory whose address is the same in every run.
struct Stage : Port {
	static constexpr u32 size = 64 * page_size;

	Stage(const std::string &device, std::optional<u8> gid);

	u64 address(u32 offset) const { return reinterpret_cast<u64>(bytes + offset); }
	ibv_sge entry(u32 offset, u32 length) const { return {address(offset), length, region->lkey}; }
	bool is_connectx() const { return std::string_view{context->device->name}.starts_with("mlx4"); }

	// A path on which no field is zero, so that none can be dropped unseen.
	ibv_ah_attr full_path(bool with_grh) const;
	Owned<ibv_qp> create_qp(ibv_qp_type type, const Cq &cq, ibv_srq *srq = nullptr) const;
	// From RESET to RTS.
	void connect_to(ibv_qp *qp, u32 peer, bool with_grh = false) const;
	void receive(ibv_qp *qp, u32 entries = 2) const;

	u8 *bytes;
	Owned<ibv_mr> region;
};

void post(ibv_qp *qp, ibv_send_wr request);
void expect(const Cq &cq, u32 completions, ibv_wc_status status = IBV_WC_SUCCESS);

void use_common_verbs(const Stage &stage);
void use_connectx_verbs(const Stage &stage);

} // namespace ridge::test
