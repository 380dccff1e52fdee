// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Instructions for each post and poll. Under `scripts/lab run --icount` the cycle counter counts them. */
#include <linux/delay.h>
#include <linux/timex.h>

#include "consumer.h"

#define BATCH 16
#define ROUNDS 20

enum operation { NOTHING, HUNDRED_NOPS, POST_SEND, POST_RECV, POLL_SEND, POLL_RECV, POLL_BATCH, POLL_EMPTY };

static const char *const operation_names[] = {
	[POST_SEND] = "post_send",
	[POST_RECV] = "post_recv",
	[POLL_SEND] = "poll_cq, one send",
	[POLL_RECV] = "poll_cq, one receive",
	[POLL_BATCH] = "poll_cq, 16 at once",
	[POLL_EMPTY] = "poll_cq, empty",
};

struct meter {
	struct run *run;
	struct ib_cq *cq;
	struct ib_qp *qp; /* connected to itself */
	struct ib_sge entry;
	struct ib_wc completions[BATCH];
	cycles_t last, least[ARRAY_SIZE(operation_names)];
};

#define COUNTED(meter, call)                          \
	({                                            \
		local_irq_disable();                  \
		const cycles_t start = get_cycles();  \
		const int result = (call);            \
		(meter)->last = get_cycles() - start; \
		local_irq_enable();                   \
		result;                               \
	})

static void keep_least(struct meter *meter, enum operation operation)
{
	meter->least[operation] = min_not_zero(meter->least[operation], meter->last);
}

static void post_pair(struct meter *meter)
{
	const struct ib_recv_wr receive = {.sg_list = &meter->entry, .num_sge = 1};
	const struct ib_send_wr send = {.sg_list = &meter->entry, .num_sge = 1, .opcode = IB_WR_SEND};
	const struct ib_recv_wr *bad_receive;
	const struct ib_send_wr *bad_send;

	CHECK(meter->run, COUNTED(meter, ib_post_recv(meter->qp, &receive, &bad_receive)) == 0);
	keep_least(meter, POST_RECV);
	CHECK(meter->run, COUNTED(meter, ib_post_send(meter->qp, &send, &bad_send)) == 0);
	keep_least(meter, POST_SEND);
}

/* Polls that find all they ask for are the ones that count. */
static void poll_for(struct meter *meter, int total, int at_once)
{
	const unsigned long deadline = jiffies + PATIENCE;
	const struct ib_wc *first = meter->completions;

	while (total > 0 && CHECK(meter->run, time_before(jiffies, deadline))) {
		msleep(30);
		const int found = COUNTED(meter, ib_poll_cq(meter->cq, at_once, meter->completions));

		for (int index = 0; index < found; index++)
			CHECK(meter->run, first[index].status == IB_WC_SUCCESS);
		if (found == at_once)
			keep_least(meter, at_once > 1			? POLL_BATCH
					  : first->opcode == IB_WC_SEND ? POLL_SEND
									: POLL_RECV);
		total -= found;
	}
}

static void measure(struct meter *meter)
{
	for (int round = 0; round < ROUNDS && !meter->run->failed; round++) {
		COUNTED(meter, ({
				asm volatile("");
				0;
			}));
		keep_least(meter, NOTHING);
		COUNTED(meter, ({
				asm volatile(".rept 100\nnop\n.endr");
				0;
			}));
		keep_least(meter, HUNDRED_NOPS);

		post_pair(meter);
		poll_for(meter, 2, 1);
		for (int pair = 0; pair < BATCH / 2; pair++)
			post_pair(meter);
		poll_for(meter, BATCH, BATCH);
		CHECK(meter->run, COUNTED(meter, ib_poll_cq(meter->cq, 1, meter->completions)) == 0);
		keep_least(meter, POLL_EMPTY);
	}
	/* The compiler may move an instruction or two across the counter. */
	CHECK(meter->run, abs((long)(meter->least[HUNDRED_NOPS] - meter->least[NOTHING]) - 100) <= 3);
	for (int operation = POST_SEND; operation <= POLL_EMPTY; operation++)
		if (CHECK(meter->run, meter->least[operation] != 0))
			pr_info("instructions|%s|%s|%llu\n", dev_name(&meter->run->device->dev),
				operation_names[operation],
				(u64)(meter->least[operation] - meter->least[NOTHING]));
}

static void count_instructions(struct run *run)
{
	const struct ib_cq_init_attr size = {.cqe = 4 * BATCH};
	struct meter *meter = kzalloc(sizeof(*meter), GFP_KERNEL | __GFP_NOFAIL);
	struct device *dma = run->device->dma_device;
	dma_addr_t address;
	void *page = dma_alloc_coherent(dma, PAGE_SIZE, &address, GFP_KERNEL);

	meter->run = run;
	meter->entry = (struct ib_sge){.addr = address, .length = 64, .lkey = run->pd->local_dma_lkey};
	meter->cq = ib_create_cq(run->device, NULL, NULL, NULL, &size);
	if (CHECK(run, !IS_ERR(meter->cq))) {
		meter->qp = create_rc_qp(run, meter->cq, BATCH);
		if (CHECK(run, !IS_ERR(meter->qp))) {
			if (CHECK(run, page && !connect_qp(meter->qp, meter->qp)))
				measure(meter);
			ib_destroy_qp(meter->qp);
		}
		ib_destroy_cq(meter->cq);
	}
	dma_free_coherent(dma, PAGE_SIZE, page, address);
	kfree(meter);
}

const struct consumer_case cost_cases[] = {
	CASE(count_instructions),
	{},
};
