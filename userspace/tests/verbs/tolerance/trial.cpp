// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trial.hpp"

#include <cstdio>

namespace ridge::test {

Outcome outcome_of(int error)
{
	return error == 0 ? works : std::format("refused {}", error);
}

void report(const std::string &name, const Outcome &outcome)
{
	std::printf("%s\t%s\n", name.c_str(), outcome.c_str());
}

std::vector<Kind> kinds_of_qp(const Port &port)
{
	std::vector<Kind> kinds{{"RC", IBV_QPT_RC}, {"UC", IBV_QPT_UC}, {"UD", IBV_QPT_UD}};
	if (port.limits.device_cap_flags & IBV_DEVICE_XRC)
		kinds.insert(kinds.end(), {{"XRC", IBV_QPT_XRC_SEND}, {"XRC-target", IBV_QPT_XRC_RECV}});
	return kinds;
}

ibv_qp_attr usual_attributes(const Port &port, u32 peer)
{
	return {.path_mtu = IBV_MTU_1024,
		.path_mig_state = IBV_MIG_MIGRATED,
		.qkey = test_qkey,
		.dest_qp_num = peer,
		.qp_access_flags = full_access,
		.ah_attr = port.path_to(port.address),
		.alt_ah_attr = port.path_to(port.address),
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.min_rnr_timer = 1,
		.port_num = port.number,
		.timeout = 14,
		.retry_cnt = 1,
		.rnr_retry = 1,
		.alt_port_num = port.number,
		.alt_timeout = 14};
}

int required_mask(ibv_qp_type type, ibv_qp_state state)
{
	const bool is_datagram = type == IBV_QPT_UD;
	const bool responds = type == IBV_QPT_RC || type == IBV_QPT_XRC_RECV;
	const bool requests = type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND;
	switch (state) {
	case IBV_QPS_INIT:
		return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (is_datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	case IBV_QPS_RTR:
		return IBV_QP_STATE |
		       (is_datagram ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
		       (responds ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
	case IBV_QPS_RTS:
		return IBV_QP_STATE | IBV_QP_SQ_PSN | (responds || requests ? IBV_QP_TIMEOUT : 0) |
		       (requests ? IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0);
	default:
		return IBV_QP_STATE;
	}
}

void bring_to(ibv_qp *qp, ibv_qp_state state, ibv_qp_attr attributes)
{
	if (qp->state > state)
		enter_state(qp, IBV_QPS_RESET);
	while (qp->state != state) {
		const bool skips = state == IBV_QPS_ERR && qp->state != IBV_QPS_RESET;
		attributes.qp_state = skips ? state : static_cast<ibv_qp_state>(qp->state + 1);
		check(ibv_modify_qp(qp, &attributes, required_mask(qp->qp_type, attributes.qp_state)),
		      "bring a QP to its state");
	}
}

ibv_qp *try_create_qp(const Port &port, ibv_qp_type type, ibv_cq *cq, ibv_qp_cap sizes, ibv_xrcd *domain,
		      ibv_srq *srq)
{
	ibv_qp_init_attr_ex wanted{.send_cq = cq,
				   .recv_cq = cq,
				   .srq = srq,
				   .cap = sizes,
				   .qp_type = type,
				   .comp_mask = IBV_QP_INIT_ATTR_PD,
				   .pd = port.pd.get()};
	if (type == IBV_QPT_XRC_RECV)
		wanted = {.cap = sizes, .qp_type = type, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = domain};
	return ibv_create_qp_ex(port.context.get(), &wanted);
}

} // namespace ridge::test
