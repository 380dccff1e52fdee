// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The verbs that only some cards, modules or providers have.
#pragma once

#include "plan.hpp"

namespace ridge::test {

inline bool is_rxe(const Port &port)
{
	return port.limits.vendor_id == 0xffffff;
}

// A bit for each Extra that works here. It finds some by trying them on `memory`.
u32 find_extras(const Port &port, const Memory &memory);
constexpr u32 bit_of(Extra extra)
{
	return 1U << static_cast<u32>(extra);
}

// What a side's memory has to allow.
int access_for(const Port &port);
// The operations of an RC QP that is posted to with ibv_wr_*().
void ask_for_wr_api(const Port &port, ibv_qp_init_attr_ex &attributes);
int post_by_wr_api(ibv_qp *qp, const ibv_send_wr *list);
// Over all of `memory`. Returns the new key.
u32 bind_window(ibv_qp *qp, const Cq &cq, ibv_mw *window, const Memory &memory);
// Shrinks the region to one byte, and restores it.
bool reregister(const Memory &memory);

} // namespace ridge::test
