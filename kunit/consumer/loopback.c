// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* RC QPs that talk within one port. */
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "consumer.h"

struct ib_qp *create_rc_qp(struct run *run, struct ib_cq *cq, u32 depth)
{
	struct ib_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = {.max_send_wr = depth, .max_recv_wr = depth, .max_send_sge = 1, .max_recv_sge = 1},
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.qp_type = IB_QPT_RC,
	};

	return ib_create_qp(run->pd, &init);
}

int enter_state(struct ib_qp *qp, enum ib_qp_state state)
{
	struct ib_qp_attr attributes = {.qp_state = state};

	return ib_modify_qp(qp, &attributes, IB_QP_STATE);
}

int enter_init(struct ib_qp *qp)
{
	struct ib_qp_attr attributes = {
		.qp_state = IB_QPS_INIT,
		.port_num = TEST_PORT,
		.qp_access_flags = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC,
	};

	return ib_modify_qp(qp, &attributes,
			    IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS);
}

struct rdma_ah_attr path_to_self(struct ib_device *device, u16 lid)
{
	struct rdma_ah_attr path = {.type = rdma_ah_find_type(device, TEST_PORT), .port_num = TEST_PORT};
	union ib_gid gid;

	rdma_ah_set_dlid(&path, lid);
	if (path.type == RDMA_AH_ATTR_TYPE_ROCE && !rdma_query_gid(device, TEST_PORT, 0, &gid)) {
		rdma_ah_set_grh(&path, &gid, 0, 0, 1, 0);
		rdma_get_ll_mac((struct in6_addr *)&gid, path.roce.dmac);
	}
	return path;
}

int connect_qp(struct ib_qp *qp, const struct ib_qp *peer)
{
	struct ib_qp_attr attributes = {
		.qp_state = IB_QPS_RTR,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = peer->qp_num,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.min_rnr_timer = IB_RNR_TIMER_001_28,
		.timeout = 19, /* about two seconds */
		.retry_cnt = 7,
		.rnr_retry = 7, /* without end */
	};
	struct ib_port_attr port;
	int error = ib_query_port(qp->device, TEST_PORT, &port) ?: enter_init(qp);

	if (error)
		return error;
	attributes.ah_attr = path_to_self(qp->device, port.lid);
	error = ib_modify_qp(qp, &attributes,
			     IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
				     IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER);
	if (error)
		return error;
	attributes.qp_state = IB_QPS_RTS;
	return ib_modify_qp(qp, &attributes,
			    IB_QP_STATE | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_SQ_PSN |
				    IB_QP_MAX_QP_RD_ATOMIC);
}
