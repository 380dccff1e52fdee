// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// InfiniHost's CQEs and QP contexts, to and from the transport's terms.
#pragma once

#include "model/firmware/completion_queue.hpp"
#include "model/firmware/qp_transitions.hpp"

namespace ridge::model::infinihost {

RingEntry encode_cqe(const Completion &completion);

QpFieldMap qp_fields();
QpAttributes qp_attributes(const hw::QpContext &context);
void take_alternate_path(hw::QpContext &context);

} // namespace ridge::model::infinihost
