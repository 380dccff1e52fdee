// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The rules that ibv_create_flow makes. The core has checked that the process has CAP_NET_RAW.
#pragma once

#include "rdma/qp.hpp"

namespace ridge::rdma {

class FlowRules : public Embedded<FlowRules, ib_flow> {
public:
	explicit FlowRules(ib_flow &flow) : Embedded(flow) {}
	Status start(const Qp &qp, const ib_flow_attr &attributes, ib_udata *udata);

private:
	std::array<MirroredRule, 2> rules_;
};

} // namespace ridge::rdma
