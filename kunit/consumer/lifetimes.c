// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Objects come and go, and their numbers are used again, while the card is made to raise events about them.
 */
#include <linux/delay.h>

#include "consumer.h"

#define GENERATIONS 12
/* Long enough for a destroy verb that did not wait to return meanwhile. */
#define HANDLER_MS 20

/* The context of one object. It is freed as soon as the object is, so KASAN also sees a late handler. */
struct witness {
	struct run *run;
	atomic_t *events;
	enum { CQ, SRQ, QP } kind;
	bool is_gone;
};

static void observe(struct witness *witness, int kind, const struct ib_device *device, const void *context)
{
	struct run *run = witness->run;

	CHECK(run, witness->kind == kind && context == witness && device == run->device);
	atomic_inc(&witness->events[kind]);
	mdelay(HANDLER_MS);
	CHECK(run, !READ_ONCE(witness->is_gone));
}

static void on_completion(struct ib_cq *cq, void *witness)
{
	CHECK(((struct witness *)witness)->run, cq->cqe > 0);
	observe(witness, CQ, cq->device, cq->cq_context);
}

static void on_cq_event(struct ib_event *event, void *witness)
{
	on_completion(event->element.cq, witness);
}

static void on_srq_event(struct ib_event *event, void *witness)
{
	observe(witness, SRQ, event->element.srq->device, event->element.srq->srq_context);
}

static void on_qp_event(struct ib_event *event, void *witness)
{
	CHECK(((struct witness *)witness)->run, event->element.qp->qp_num > 1);
	observe(witness, QP, event->element.qp->device, event->element.qp->qp_context);
}

static struct witness *create_witness(struct run *run, atomic_t *events, int kind)
{
	struct witness *witness = kmalloc(sizeof(*witness), GFP_KERNEL | __GFP_NOFAIL);

	*witness = (struct witness){.run = run, .events = events, .kind = kind};
	return witness;
}

static void dismiss(struct witness *witness)
{
	WRITE_ONCE(witness->is_gone, true);
	kfree(witness);
}

static void qp_lifetime(struct run *run, atomic_t *events, struct ib_cq *cq, struct ib_srq *srq)
{
	struct ib_qp_init_attr init = {
		.event_handler = on_qp_event,
		.qp_context = create_witness(run, events, QP),
		.send_cq = cq,
		.recv_cq = cq,
		.srq = srq,
		.cap = {.max_send_wr = 1, .max_send_sge = 1},
		.qp_type = IB_QPT_RC,
	};
	struct ib_qp *qp = ib_create_qp(run->pd, &init);

	if (CHECK(run, !IS_ERR(qp))) {
		CHECK(run, !enter_init(qp));
		ib_destroy_qp(qp);
	}
	dismiss(init.qp_context);
}

static void srq_lifetime(struct run *run, atomic_t *events, struct ib_cq *cq)
{
	struct ib_srq_init_attr init = {
		.event_handler = on_srq_event,
		.srq_context = create_witness(run, events, SRQ),
		.attr = {.max_wr = 4, .max_sge = 1},
	};
	struct ib_srq *srq = ib_create_srq(run->pd, &init);

	if (CHECK(run, !IS_ERR(srq))) {
		qp_lifetime(run, events, cq, srq);
		ib_destroy_srq(srq);
	}
	dismiss(init.srq_context);
}

/* Returns how many events the objects got. */
static int live_and_die(struct run *run)
{
	const struct ib_cq_init_attr size = {.cqe = 4};
	atomic_t events[QP + 1] = {};

	for (int generation = 0; generation < GENERATIONS && !run->failed; generation++) {
		struct witness *witness = create_witness(run, events, CQ);
		struct ib_cq *cq = ib_create_cq(run->device, on_completion, on_cq_event, witness, &size);

		if (CHECK(run, !IS_ERR(cq))) {
			srq_lifetime(run, events, cq);
			ib_destroy_cq(cq);
		}
		dismiss(witness);
	}
	dev_info(&run->device->dev, "events seen: %d by CQs, %d by SRQs, %d by QPs\n",
		 atomic_read(&events[CQ]), atomic_read(&events[SRQ]), atomic_read(&events[QP]));
	return atomic_read(&events[CQ]) + atomic_read(&events[SRQ]) + atomic_read(&events[QP]);
}

/* For a card that raises an event after each create command. */
static void events_find_whole_objects(struct run *run)
{
	CHECK(run, live_and_die(run) > 0);
}

/* For a card that raises an event with each destroy command. */
static void last_events_reach_no_successor(struct run *run)
{
	CHECK(run, live_and_die(run) == 0);
}

const struct consumer_case lifetime_cases[] = {
	CASE(events_find_whole_objects),
	CASE(last_events_reach_no_successor),
	{},
};
