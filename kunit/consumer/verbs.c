// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The verbs that only a kernel consumer has. */
#include <linux/delay.h>
#include <linux/version.h>
#include <rdma/ib_cache.h>

#include "consumer.h"

#define DEPTH 8
#define QKEY 0x1badcafe
#define REMOTE_ACCESS (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

enum { SOURCE, FIRST_TARGET, SECOND_TARGET, PAGES };

/* Two RC or UD QPs that are ready to talk, with a CQ each and a few pages. */
struct bench {
	struct run *run;
	struct ib_cq *cqs[2];
	struct ib_qp *qps[2];
	struct ib_mr *region;
	u8 *memory;
	dma_addr_t bus;
};

static struct ib_qp *create_ready_ud_qp(struct run *run, struct ib_cq *cq)
{
	struct ib_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = {.max_send_wr = DEPTH, .max_recv_wr = DEPTH, .max_send_sge = 1, .max_recv_sge = 1},
		.qp_type = IB_QPT_UD,
	};
	struct ib_qp_attr attributes = {.qp_state = IB_QPS_INIT, .port_num = TEST_PORT, .qkey = QKEY};
	struct ib_qp *qp = ib_create_qp(run->pd, &init);

	if (IS_ERR(qp))
		return qp;
	CHECK(run, !ib_modify_qp(qp, &attributes, IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY));
	CHECK(run, !enter_state(qp, IB_QPS_RTR));
	attributes.qp_state = IB_QPS_RTS;
	CHECK(run, !ib_modify_qp(qp, &attributes, IB_QP_STATE | IB_QP_SQ_PSN));
	return qp;
}

static bool set_up(struct bench *bench, enum ib_qp_type type, enum ib_poll_context polling)
{
	struct run *run = bench->run;

	bench->memory =
		dma_alloc_coherent(run->device->dma_device, PAGES * PAGE_SIZE, &bench->bus, GFP_KERNEL);
	if (!CHECK(run, bench->memory))
		return false;
	for (int side = 0; side < 2; side++) {
		struct ib_cq *cq = ib_alloc_cq(run->device, NULL, 2 * DEPTH, 0, polling);

		bench->cqs[side] = cq;
		if (!CHECK(run, !IS_ERR(cq)))
			return false;
		bench->qps[side] =
			type == IB_QPT_RC ? create_rc_qp(run, cq, DEPTH) : create_ready_ud_qp(run, cq);
		if (!CHECK(run, !IS_ERR(bench->qps[side])))
			return false;
	}
	if (type == IB_QPT_RC)
		CHECK(run,
		      !connect_qp(bench->qps[0], bench->qps[1]) && !connect_qp(bench->qps[1], bench->qps[0]));
	return !run->failed;
}

static void on_bench(struct run *run, enum ib_qp_type type, enum ib_poll_context polling,
		     void (*body)(struct bench *bench))
{
	struct bench bench = {.run = run};

	if (set_up(&bench, type, polling))
		body(&bench);
	for (int side = 0; side < 2; side++) {
		if (!IS_ERR_OR_NULL(bench.qps[side]))
			CHECK(run, !ib_destroy_qp(bench.qps[side]));
		if (!IS_ERR_OR_NULL(bench.cqs[side]))
			ib_free_cq(bench.cqs[side]);
	}
	if (!IS_ERR_OR_NULL(bench.region))
		CHECK(run, !ib_dereg_mr(bench.region));
	if (bench.memory)
		dma_free_coherent(run->device->dma_device, PAGES * PAGE_SIZE, bench.memory, bench.bus);
}

#define BENCH_CASE(name, type, polling)                    \
	static void name##_body(struct bench *bench);      \
	static void name(struct run *run)                  \
	{                                                  \
		on_bench(run, type, polling, name##_body); \
	}                                                  \
	static void name##_body(struct bench *bench)

static u8 *page_of(struct bench *bench, int page)
{
	return bench->memory + page * PAGE_SIZE;
}

static struct ib_sge entry_of(struct bench *bench, int page, u32 length)
{
	return (struct ib_sge){bench->bus + page * PAGE_SIZE, length, bench->run->pd->local_dma_lkey};
}

static struct ib_wc next_completion(struct bench *bench, int side)
{
	const unsigned long deadline = jiffies + PATIENCE;
	struct ib_wc completion = {.status = IB_WC_RESP_TIMEOUT_ERR};

	while (!ib_poll_cq(bench->cqs[side], 1, &completion) && time_before(jiffies, deadline))
		msleep(2);
	return completion;
}

static struct ib_wc execute(struct bench *bench, int side, struct ib_send_wr *request)
{
	request->send_flags |= IB_SEND_SIGNALED;
	if (!CHECK(bench->run, !ib_post_send(bench->qps[side], request, NULL)))
		return (struct ib_wc){.status = IB_WC_GENERAL_ERR};
	return next_completion(bench, side);
}

static bool succeeded(struct ib_wc completion, enum ib_wc_opcode opcode)
{
	return completion.status == IB_WC_SUCCESS && completion.opcode == opcode;
}

static void post_receive(struct bench *bench, u64 id)
{
	struct ib_sge entry = entry_of(bench, FIRST_TARGET, PAGE_SIZE);
	struct ib_recv_wr request = {.wr_id = id, .sg_list = &entry, .num_sge = 1};

	CHECK(bench->run, !ib_post_recv(bench->qps[1], &request, NULL));
}

/* Under a new key, the region becomes the second half of the second target, and then the first target. */
static bool register_targets(struct bench *bench)
{
	struct run *run = bench->run;
	struct scatterlist list[2];
	struct ib_reg_wr request = {.wr.opcode = IB_WR_REG_MR, .access = REMOTE_ACCESS};

	bench->region = bench->region ?: ib_alloc_mr(run->pd, IB_MR_TYPE_MEM_REG, ARRAY_SIZE(list));
	if (!CHECK(run, !IS_ERR(bench->region)))
		return false;
	sg_init_table(list, ARRAY_SIZE(list));
	sg_dma_address(&list[0]) = bench->bus + SECOND_TARGET * PAGE_SIZE + PAGE_SIZE / 2;
	sg_dma_len(&list[0]) = PAGE_SIZE / 2;
	sg_dma_address(&list[1]) = bench->bus + FIRST_TARGET * PAGE_SIZE;
	sg_dma_len(&list[1]) = PAGE_SIZE;
	CHECK(run, ib_map_mr_sg(bench->region, list, ARRAY_SIZE(list), NULL, PAGE_SIZE) == ARRAY_SIZE(list));

	ib_update_fast_reg_key(bench->region, ib_inc_rkey(bench->region->rkey));
	request.mr = bench->region;
	request.key = bench->region->rkey;
	return CHECK(run, succeeded(execute(bench, 1, &request.wr), IB_WC_REG_MR));
}

static enum ib_wc_status write_to_region(struct bench *bench, u32 key)
{
	struct ib_sge entry = entry_of(bench, SOURCE, PAGE_SIZE);
	struct ib_rdma_wr request = {
		.wr = {.opcode = IB_WR_RDMA_WRITE, .sg_list = &entry, .num_sge = 1},
		.remote_addr = bench->region->iova,
		.rkey = key,
	};

	return execute(bench, 0, &request.wr).status;
}

static void invalidate(struct bench *bench)
{
	struct ib_send_wr request = {.opcode = IB_WR_LOCAL_INV, .ex.invalidate_rkey = bench->region->rkey};

	CHECK(bench->run, succeeded(execute(bench, 1, &request), IB_WC_LOCAL_INV));
}

BENCH_CASE(fast_registration_gathers_pages, IB_QPT_RC, IB_POLL_DIRECT)
{
	struct run *run = bench->run;
	const u8 *source = page_of(bench, SOURCE);
	const size_t half = PAGE_SIZE / 2;
	u32 old_key = 0;

	for (int round = 0; round < 3; round++) {
		get_random_bytes(page_of(bench, SOURCE), PAGE_SIZE);
		if (round > 0) {
			old_key = bench->region->rkey;
			invalidate(bench);
		}
		if (!register_targets(bench))
			return;
		CHECK(run, write_to_region(bench, bench->region->rkey) == IB_WC_SUCCESS);
		CHECK(run, !memcmp(page_of(bench, SECOND_TARGET) + half, source, half));
		CHECK(run, !memcmp(page_of(bench, FIRST_TARGET), source + half, half));
		CHECK(run, !memchr_inv(page_of(bench, FIRST_TARGET) + half, 0, PAGE_SIZE));
	}
	CHECK(run, write_to_region(bench, old_key) == IB_WC_REM_ACCESS_ERR);
}

BENCH_CASE(local_invalidation_closes_a_region, IB_QPT_RC, IB_POLL_DIRECT)
{
	if (!register_targets(bench))
		return;
	CHECK(bench->run, write_to_region(bench, bench->region->rkey) == IB_WC_SUCCESS);
	invalidate(bench);
	CHECK(bench->run, write_to_region(bench, bench->region->rkey) == IB_WC_REM_ACCESS_ERR);
}

BENCH_CASE(remote_invalidation_closes_a_region, IB_QPT_RC, IB_POLL_DIRECT)
{
	struct run *run = bench->run;
	struct ib_send_wr request = {.opcode = IB_WR_SEND_WITH_INV};
	struct ib_wc received;

	if (!register_targets(bench))
		return;
	CHECK(run, write_to_region(bench, bench->region->rkey) == IB_WC_SUCCESS);
	post_receive(bench, 1);
	request.ex.invalidate_rkey = bench->region->rkey;
	CHECK(run, succeeded(execute(bench, 0, &request), IB_WC_SEND));
	received = next_completion(bench, 1);
	CHECK(run, succeeded(received, IB_WC_RECV) && received.wc_flags & IB_WC_WITH_INVALIDATE);
	CHECK(run, received.ex.invalidate_rkey == bench->region->rkey);
	CHECK(run, write_to_region(bench, bench->region->rkey) == IB_WC_REM_ACCESS_ERR);
}

/* The longest list maps one page again and again, and a write at its very end arrives. */
BENCH_CASE(fast_registration_takes_the_longest_list, IB_QPT_RC, IB_POLL_DIRECT)
{
	struct run *run = bench->run;
	const u32 most = run->device->attrs.max_fast_reg_page_list_len;
	struct ib_reg_wr request = {.wr.opcode = IB_WR_REG_MR, .access = REMOTE_ACCESS};
	struct scatterlist *list;

	CHECK(run, PTR_ERR(ib_alloc_mr(run->pd, IB_MR_TYPE_MEM_REG, most + 1)) == -EINVAL);
	bench->region = ib_alloc_mr(run->pd, IB_MR_TYPE_MEM_REG, most);
	list = kcalloc(most + 1, sizeof(*list), GFP_KERNEL);
	if (CHECK(run, list && !IS_ERR(bench->region))) {
		sg_init_table(list, most + 1);
		for (u32 index = 0; index <= most; index++) {
			sg_dma_address(&list[index]) = bench->bus + FIRST_TARGET * PAGE_SIZE;
			sg_dma_len(&list[index]) = PAGE_SIZE;
		}
		CHECK(run, ib_map_mr_sg(bench->region, list, most + 1, NULL, PAGE_SIZE) == most);
		request.mr = bench->region;
		request.key = bench->region->rkey;
		CHECK(run, succeeded(execute(bench, 1, &request.wr), IB_WC_REG_MR));

		get_random_bytes(page_of(bench, SOURCE), PAGE_SIZE);
		bench->region->iova += (most - 1) * PAGE_SIZE;
		CHECK(run, write_to_region(bench, request.key) == IB_WC_SUCCESS);
		CHECK(run, !memcmp(page_of(bench, FIRST_TARGET), page_of(bench, SOURCE), PAGE_SIZE));
	}
	kfree(list);
}

/* Returns what the word became. The card gives back the old value as it was in memory. */
static u64 apply(struct bench *bench, u64 old, struct ib_atomic_wr request, enum ib_wc_opcode expected)
{
	u64 *target = (u64 *)(page_of(bench, SECOND_TARGET) + PAGE_SIZE / 2);
	struct ib_sge entry = entry_of(bench, SOURCE, sizeof(u64));

	*target = old;
	request.wr.sg_list = &entry;
	request.wr.num_sge = 1;
	request.remote_addr = bench->region->iova;
	request.rkey = bench->region->rkey;
	CHECK(bench->run, succeeded(execute(bench, 0, &request.wr), expected));
	CHECK(bench->run, *(u64 *)page_of(bench, SOURCE) == old);
	return *target;
}

BENCH_CASE(masked_atomics_keep_to_their_fields, IB_QPT_RC, IB_POLL_DIRECT)
{
	struct run *run = bench->run;
	const struct ib_atomic_wr swap = {
		.wr.opcode = IB_WR_MASKED_ATOMIC_CMP_AND_SWP,
		.compare_add = 0xee34,
		.compare_add_mask = 0x00ff,
		.swap = 0xabcdef00,
		.swap_mask = 0x00ff0000,
	};
	/* Two counters of 32 bits. */
	const struct ib_atomic_wr add = {
		.wr.opcode = IB_WR_MASKED_ATOMIC_FETCH_AND_ADD,
		.compare_add = 0x0000000200000001,
		.compare_add_mask = 0x8000000080000000,
	};

	CHECK(run, run->device->attrs.masked_atomic_cap == IB_ATOMIC_HCA);
	if (!register_targets(bench))
		return;
	CHECK(run, apply(bench, 0x77001234, swap, IB_WC_MASKED_COMP_SWAP) == 0x77cd1234);
	CHECK(run, apply(bench, 0x77001235, swap, IB_WC_MASKED_COMP_SWAP) == 0x77001235);
	CHECK(run, apply(bench, 0x00000005ffffffff, add, IB_WC_MASKED_FETCH_ADD) == 0x0000000700000000);
}

static struct ib_wc send_datagram(struct bench *bench, struct ib_ah *ah)
{
	struct ib_ud_wr request = {
		.wr.opcode = IB_WR_SEND, .ah = ah, .remote_qpn = bench->qps[1]->qp_num, .remote_qkey = QKEY};

	post_receive(bench, 1);
	CHECK(bench->run, succeeded(execute(bench, 0, &request.wr), IB_WC_SEND));
	return next_completion(bench, 1);
}

BENCH_CASE(a_modified_address_is_used, IB_QPT_UD, IB_POLL_DIRECT)
{
	struct run *run = bench->run;
	struct rdma_ah_attr address = {.type = RDMA_AH_ATTR_TYPE_IB, .port_num = TEST_PORT, .sl = 1}, seen;
	struct ib_port_attr port;
	struct ib_wc received;
	union ib_gid gid;
	struct ib_ah *ah;

	CHECK(run, !ib_query_port(run->device, TEST_PORT, &port) &&
			   !rdma_query_gid(run->device, TEST_PORT, 0, &gid));
	rdma_ah_set_dlid(&address, port.lid);
	ah = rdma_create_ah(run->pd, &address, RDMA_CREATE_AH_SLEEPABLE);
	if (!CHECK(run, !IS_ERR(ah)))
		return;
	received = send_datagram(bench, ah);
	CHECK(run, succeeded(received, IB_WC_RECV) && received.sl == 1 && !(received.wc_flags & IB_WC_GRH));

	address.sl = 2;
	rdma_ah_set_grh(&address, &gid, 0x12345, 0, 1, 0);
	CHECK(run, !rdma_modify_ah(ah, &address));
	address.sl = 3;
	address.port_num = 3;
	CHECK(run, rdma_modify_ah(ah, &address) == -EINVAL);

	received = send_datagram(bench, ah);
	CHECK(run, succeeded(received, IB_WC_RECV) && received.sl == 2 && received.wc_flags & IB_WC_GRH);
	CHECK(run, !rdma_query_ah(ah, &seen) && seen.sl == 2 && seen.grh.flow_label == 0x12345);
	rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
}

static void receive_through(struct bench *bench, struct ib_srq *srq)
{
	struct run *run = bench->run;
	struct ib_sge source = entry_of(bench, SOURCE, 1), target = entry_of(bench, FIRST_TARGET, 1);
	struct ib_recv_wr receive = {.sg_list = &target, .num_sge = 1};
	struct ib_send_wr send = {.opcode = IB_WR_SEND, .sg_list = &source, .num_sge = 1};

	for (int id = 0; id < 5 * DEPTH && !run->failed; id++) {
		struct ib_wc received;

		for (; receive.wr_id < id + DEPTH; receive.wr_id++, target.addr++)
			CHECK(run, !ib_post_srq_recv(srq, &receive, NULL));
		*page_of(bench, SOURCE) = id + 1;
		CHECK(run, succeeded(execute(bench, 0, &send), IB_WC_SEND));
		received = next_completion(bench, 1);
		CHECK(run, succeeded(received, IB_WC_RECV) && received.wr_id == id);
		CHECK(run, page_of(bench, FIRST_TARGET)[id] == id + 1);
	}
}

/* The queue is kept full for several laps. */
BENCH_CASE(a_shared_queue_feeds_a_qp, IB_QPT_RC, IB_POLL_DIRECT)
{
	struct run *run = bench->run;
	struct ib_srq_init_attr shared = {.attr = {.max_wr = DEPTH, .max_sge = 1}};
	struct ib_qp_init_attr init = {
		.send_cq = bench->cqs[1],
		.recv_cq = bench->cqs[1],
		.srq = ib_create_srq(run->pd, &shared),
		.cap = {.max_send_wr = 1, .max_send_sge = 1},
		.qp_type = IB_QPT_RC,
	};
	struct ib_qp *qp;

	if (!CHECK(run, !IS_ERR(init.srq)))
		return;
	qp = ib_create_qp(run->pd, &init);
	if (CHECK(run, !IS_ERR(qp))) {
		CHECK(run, !enter_state(bench->qps[0], IB_QPS_RESET));
		CHECK(run, !connect_qp(bench->qps[0], qp) && !connect_qp(qp, bench->qps[0]));
		receive_through(bench, init.srq);
		ib_destroy_qp(qp);
	}
	ib_destroy_srq(init.srq);
}

struct counted {
	struct ib_cqe cqe;
	atomic_t flushed;
};

static void count_flush(struct ib_cq *cq, struct ib_wc *completion)
{
	if (completion->status == IB_WC_WR_FLUSH_ERR)
		atomic_inc(&container_of(completion->wr_cqe, struct counted, cqe)->flushed);
}

/* Nothing is sent to the QP, and its peer has no receive for what it sends, so all of it stays outstanding.
 */
static void drain(struct bench *bench)
{
	struct ib_qp *qp = bench->qps[0];
	const int sends = qp->qp_type == IB_QPT_RC ? DEPTH - 1 : 0;
	struct counted counted = {.cqe.done = count_flush};
	struct ib_recv_wr receive = {.wr_cqe = &counted.cqe};
	struct ib_send_wr send = {.wr_cqe = &counted.cqe, .opcode = IB_WR_SEND};

	for (int count = 0; count < DEPTH - 1; count++)
		CHECK(bench->run, !ib_post_recv(qp, &receive, NULL));
	for (int count = 0; count < sends; count++)
		CHECK(bench->run, !ib_post_send(qp, &send, NULL));
	ib_drain_qp(qp);
	CHECK(bench->run, atomic_read(&counted.flushed) == DEPTH - 1 + sends);
}

static void draining_flushes_everything(struct run *run)
{
	on_bench(run, IB_QPT_RC, IB_POLL_WORKQUEUE, drain);
	on_bench(run, IB_QPT_RC, IB_POLL_DIRECT, drain);
	on_bench(run, IB_QPT_UD, IB_POLL_SOFTIRQ, drain);
}

#if LINUX_VERSION_CODE < KERNEL_VERSION(7, 0, 0)
/* Each size is tried with completions waiting, and at another place in the ring. */
BENCH_CASE(resizing_keeps_completions, IB_QPT_RC, IB_POLL_DIRECT)
{
	static const int sizes[] = {100, DEPTH - 1, 1000, DEPTH - 1, DEPTH, DEPTH - 1};
	struct run *run = bench->run;
	struct ib_send_wr send = {.opcode = IB_WR_SEND};
	const int waiting = DEPTH - 3;

	for (int step = 0; step < ARRAY_SIZE(sizes) && !run->failed; step++) {
		for (int id = 0; id <= waiting; id++) {
			if (id == waiting) {
				CHECK(run, ib_resize_cq(bench->cqs[1], 3) == -EINVAL);
				CHECK(run, !ib_resize_cq(bench->cqs[1], sizes[step]) &&
						   bench->cqs[1]->cqe >= sizes[step]);
			}
			post_receive(bench, id);
			CHECK(run, succeeded(execute(bench, 0, &send), IB_WC_SEND));
		}
		for (int id = 0; id <= waiting && !run->failed; id++) {
			const struct ib_wc received = next_completion(bench, 1);

			CHECK(run, succeeded(received, IB_WC_RECV) && received.wr_id == id);
		}
	}
}
#endif

const struct consumer_case verb_cases[] = {
	CASE(fast_registration_gathers_pages),
	CASE(fast_registration_takes_the_longest_list),
	CASE(local_invalidation_closes_a_region),
	CASE(remote_invalidation_closes_a_region),
	CASE(masked_atomics_keep_to_their_fields),
	CASE(a_modified_address_is_used),
	CASE(a_shared_queue_feeds_a_qp),
	CASE(draining_flushes_everything),
#if LINUX_VERSION_CODE < KERNEL_VERSION(7, 0, 0)
	CASE(resizing_keeps_completions),
#endif
	{},
};
