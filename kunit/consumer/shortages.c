// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A kernel consumer's verbs, for tests that make them run short of something. */
#include <linux/version.h>

#include "consumer.h"

#define LARGE_QUEUE_BYTES (8 << 20)

static void use_qp(struct run *run, struct ib_cq *cq, struct ib_srq *srq)
{
	union ib_gid group = {.raw = {0xff, 0x12, [15] = 1}};
	struct ib_qp_attr change = {.qp_state = IB_QPS_INIT, .port_num = TEST_PORT};
	struct ib_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.srq = srq,
		.cap = {.max_send_wr = 4, .max_send_sge = 1},
		.qp_type = IB_QPT_UD,
	};
	struct ib_qp *qp = ib_create_qp(run->pd, &init);

	run->failed |= IS_ERR(qp);
	if (IS_ERR(qp))
		return;
	run->failed |= ib_modify_qp(qp, &change, IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY) ||
		       ib_attach_mcast(qp, &group, be16_to_cpu(IB_MULTICAST_LID_BASE)) ||
		       ib_detach_mcast(qp, &group, be16_to_cpu(IB_MULTICAST_LID_BASE));
	CHECK(run, !ib_destroy_qp(qp));
}

static void use_queues(struct run *run)
{
	const struct ib_cq_init_attr size = {.cqe = 4};
	struct ib_srq_init_attr init = {.attr = {.max_wr = 4, .max_sge = 1}};
	struct ib_cq *cq = ib_create_cq(run->device, NULL, NULL, NULL, &size);
	struct ib_srq *srq = ib_create_srq(run->pd, &init);

	run->failed |= IS_ERR(cq) || IS_ERR(srq);
#if LINUX_VERSION_CODE < KERNEL_VERSION(7, 0, 0)
	run->failed = run->failed || ib_resize_cq(cq, 500);
#endif
	if (!run->failed)
		use_qp(run, cq, srq);
	if (!IS_ERR(srq))
		ib_destroy_srq(srq);
	if (!IS_ERR(cq))
		ib_destroy_cq(cq);
}

/* A verb that fails is what the caller is after, so it fails the run without a word. */
static void every_verb(struct run *run)
{
	struct rdma_ah_attr path = path_to_self(run->device, 1);
	struct ib_ah *ah = rdma_create_ah(run->pd, &path, RDMA_CREATE_AH_SLEEPABLE);

	run->failed |= IS_ERR(ah);
	if (!IS_ERR(ah))
		rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);

	if (run->device->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) {
		struct ib_mr *mr = ib_alloc_mr(run->pd, IB_MR_TYPE_MEM_REG, 16);

		run->failed |= IS_ERR(mr) || ib_dereg_mr(mr);
	}
	use_queues(run);
}

/* An SRQ's entry takes 16 bytes for each element and 16 more, rounded up to a power of two. One is spare. */
static void large_queues(struct run *run)
{
	const u32 entries = rounddown_pow_of_two(run->device->attrs.max_srq_wr + 1);
	struct ib_srq_init_attr init = {
		.attr = {.max_wr = entries - 1, .max_sge = LARGE_QUEUE_BYTES / entries / 32},
	};
	const struct ib_cq_init_attr size = {
		.cqe = min(run->device->attrs.max_cqe, LARGE_QUEUE_BYTES / 32 - 1)};
	struct ib_srq *srq = ib_create_srq(run->pd, &init);
	struct ib_cq *cq = ib_create_cq(run->device, NULL, NULL, NULL, &size);

	if (CHECK(run, !IS_ERR(srq)))
		ib_destroy_srq(srq);
	if (CHECK(run, !IS_ERR(cq)))
		ib_destroy_cq(cq);
}

const struct consumer_case shortage_cases[] = {
	CASE(every_verb),
	CASE(large_queues),
	{},
};
