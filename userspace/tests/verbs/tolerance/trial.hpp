// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ridge-tolerance tries verbs at and past their bounds, and judges nothing. It prints one line for each
// trial, so that runs on different software can be compared:
//
//	NAME <tab> works            the verb took it, and it had its effect
//	NAME <tab> refused ERRNO
//	NAME <tab> fails HOW        the verb took it, but it failed later or was lost
//
// A name does not depend on what the software granted, since that may differ.
#pragma once

#include <format>

#include "support/verbs.hpp"

namespace ridge::test {

using Outcome = std::string;

inline const Outcome works = "works";

// Of a verb that returns 0 or an error.
Outcome outcome_of(int error);

// Of a create verb. The object is destroyed.
template <class Object> Outcome outcome_of(Object *made)
{
	const int error = errno;
	return Owned<Object>{made} ? works : std::format("refused {}", error);
}

void report(const std::string &name, const Outcome &outcome);

struct Kind {
	const char *name;
	ibv_qp_type type;
};

// Those that the device has.
std::vector<Kind> kinds_of_qp(const Port &port);

struct State {
	const char *name;
	ibv_qp_state value;
};

// Those that a program can bring a QP to.
inline constexpr State states[] = {{"RESET", IBV_QPS_RESET}, {"INIT", IBV_QPS_INIT}, {"RTR", IBV_QPS_RTR},
				   {"RTS", IBV_QPS_RTS},     {"SQD", IBV_QPS_SQD},   {"ERR", IBV_QPS_ERR}};

// Good values for every attribute of a QP that talks to `peer` on the same port.
ibv_qp_attr usual_attributes(const Port &port, u32 peer);
// The attributes that a QP must be given to enter `state` from the one before.
int required_mask(ibv_qp_type type, ibv_qp_state state);
// Forward from where the QP is, or by way of RESET.
void bring_to(ibv_qp *qp, ibv_qp_state state, ibv_qp_attr attributes);

// Each gives null if it is refused. An XRC target QP needs `domain`.
ibv_qp *try_create_qp(const Port &port, ibv_qp_type type, ibv_cq *cq, ibv_qp_cap sizes,
		      ibv_xrcd *domain = nullptr, ibv_srq *srq = nullptr);

void try_objects(const Port &port);
void try_transitions(const Port &port);
void try_posts(const Port &port);

} // namespace ridge::test
