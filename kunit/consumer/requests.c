// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* No request is lost: not while threads race with a QP's transitions, and not when the card dies. */
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/prandom.h>

#include "consumer.h"

#define DEPTH 16
#define BYSTANDER_REQUESTS 3

static unsigned int rounds = 5, seed = 1;
module_param(rounds, uint, 0644);
MODULE_PARM_DESC(rounds, "How often the racing QP goes through ERROR and RESET");
module_param(seed, uint, 0644);
MODULE_PARM_DESC(seed, "Decides how much traffic each round has");

/* A thread that posts to one queue for as long as it is enabled. A request's ID is its place and its queue.
 */
struct poster {
	struct race *race;
	struct task_struct *thread;
	bool sends;
	bool enabled;
	unsigned long accepted;
	unsigned long refused;
	unsigned long completed; /* or discarded by a reset */
	/* Of the requests before this one, a reset may have discarded some more. */
	unsigned long first_certain;
};

struct race {
	struct run *run;
	struct ib_cq *cq;
	struct ib_qp *qp; /* connected to itself */
	struct ib_qp *bystander;
	struct poster posters[2]; /* by `sends` */
	struct completion cq_event;
	struct ib_event_handler device_handler;
	atomic_t fatal_events;
	unsigned long flushed;
	unsigned long bystander_completed;
};

static int post_one(struct ib_qp *qp, bool sends, u64 id)
{
	const struct ib_send_wr send = {.wr_id = id, .opcode = IB_WR_SEND};
	const struct ib_recv_wr receive = {.wr_id = id};

	return sends ? ib_post_send(qp, &send, NULL) : ib_post_recv(qp, &receive, NULL);
}

static int keep_posting(void *argument)
{
	struct poster *poster = argument;

	while (!kthread_should_stop()) {
		int error = -ENOMEM;

		if (READ_ONCE(poster->enabled))
			error = post_one(poster->race->qp, poster->sends,
					 poster->accepted << 1 | poster->sends);
		CHECK(poster->race->run, !error || error == -ENOMEM || (error == -EINVAL && poster->sends));
		if (!error)
			smp_store_release(&poster->accepted, poster->accepted + 1);
		if (error == -EINVAL) {
			/* A send may not be posted in the states between RESET and RTS. */
			WRITE_ONCE(poster->enabled, false);
			smp_store_release(&poster->refused, poster->refused + 1);
		}
		if (error)
			msleep(READ_ONCE(poster->race->run->is_waiting) ? 200 : 10);
	}
	return 0;
}

/* Each completion must be the next of its queue, so none is missed and none comes twice. */
static bool take_completion(struct race *race)
{
	struct ib_wc completion;
	struct poster *poster;
	unsigned long place;

	if (ib_poll_cq(race->cq, 1, &completion) != 1)
		return false;
	if (completion.qp == race->bystander) {
		CHECK(race->run, completion.wr_id == race->bystander_completed++);
		return true;
	}
	poster = &race->posters[completion.wr_id & 1];
	place = completion.wr_id >> 1;
	CHECK(race->run,
	      place == poster->completed || (place > poster->completed && place <= poster->first_certain));
	poster->completed = place + 1;
	poster->first_certain = 0;
	CHECK(race->run, completion.status == IB_WC_SUCCESS || completion.status == IB_WC_WR_FLUSH_ERR);
	race->flushed += completion.status == IB_WC_WR_FLUSH_ERR;
	return true;
}

/* It sleeps on the armed CQ, and polls again only after an event. */
static void complete_until(struct race *race, const unsigned long *counter, unsigned long goal)
{
	while (*counter < goal && !READ_ONCE(race->run->failed)) {
		if (take_completion(race))
			continue;
		reinit_completion(&race->cq_event);
		if (ib_req_notify_cq(race->cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS) == 0)
			CHECK(race->run, wait_for_completion_timeout(&race->cq_event, PATIENCE));
	}
}

static void complete_more(struct race *race, struct poster *poster, unsigned long count)
{
	complete_until(race, &poster->completed, poster->completed + count);
}

static void connect_and_send(struct race *race, unsigned long count)
{
	if (!CHECK(race->run, !connect_qp(race->qp, race->qp)))
		return;
	WRITE_ONCE(race->posters[true].enabled, true);
	complete_more(race, &race->posters[true], count);
}

/* Waits for all that was accepted before the QP failed, and for a request that was accepted after. */
static void fail_and_drain(struct race *race)
{
	CHECK(race->run, !enter_state(race->qp, IB_QPS_ERR));
	for (int sends = 0; sends < 2; sends++) {
		struct poster *poster = &race->posters[sends];

		complete_until(race, &poster->completed, smp_load_acquire(&poster->accepted) + 2);
	}
}

static void wait_for_refusal(struct poster *poster, unsigned long before)
{
	const unsigned long deadline = jiffies + PATIENCE;

	while (smp_load_acquire(&poster->refused) == before &&
	       CHECK(poster->race->run, time_before(jiffies, deadline)))
		msleep(10);
}

/* The bystander's completions lie among the QP's when the reset purges those. */
static void reset(struct race *race)
{
	const unsigned long first = race->bystander_completed;
	struct poster *receives = &race->posters[false], *sends = &race->posters[true];
	const unsigned long refused = sends->refused;
	unsigned long flushed = race->flushed;

	for (int index = 0; index < BYSTANDER_REQUESTS; index++) {
		CHECK(race->run, !post_one(race->bystander, true, first + index));
		msleep(5);
	}
	CHECK(race->run, !enter_state(race->qp, IB_QPS_RESET));
	/* Receives go on being accepted, and those after the reset are kept. */
	receives->first_certain = smp_load_acquire(&receives->accepted) + 1;
	CHECK(race->run, post_one(race->qp, true, 0) == -EINVAL);
	wait_for_refusal(sends, refused);
	sends->completed = smp_load_acquire(&sends->accepted);
	complete_until(race, &race->bystander_completed, first + BYSTANDER_REQUESTS);
	CHECK(race->run, !take_completion(race) && race->flushed == flushed);
}

static void on_completion(struct ib_cq *cq, void *race)
{
	complete(&((struct race *)race)->cq_event);
}

static void on_device_event(struct ib_event_handler *handler, struct ib_event *event)
{
	if (event->event == IB_EVENT_DEVICE_FATAL)
		atomic_inc(&container_of(handler, struct race, device_handler)->fatal_events);
}

static void run_posters(struct race *race, void (*script)(struct race *race))
{
	for (int sends = 0; sends < 2; sends++) {
		struct poster *poster = &race->posters[sends];

		*poster = (struct poster){.race = race, .sends = sends, .enabled = !sends};
		poster->thread = kthread_run(keep_posting, poster, "ridge-poster");
		CHECK(race->run, !IS_ERR(poster->thread));
	}
	if (!race->run->failed)
		script(race);
	for (int sends = 0; sends < 2; sends++)
		if (!IS_ERR(race->posters[sends].thread))
			kthread_stop(race->posters[sends].thread);
}

static void run_race(struct run *run, void (*script)(struct race *race))
{
	const struct ib_cq_init_attr size = {.cqe = 8 * DEPTH};
	struct race race = {.run = run};

	init_completion(&race.cq_event);
	race.cq = ib_create_cq(run->device, on_completion, NULL, &race, &size);
	if (!CHECK(run, !IS_ERR(race.cq)))
		return;
	INIT_IB_EVENT_HANDLER(&race.device_handler, run->device, on_device_event);
	ib_register_event_handler(&race.device_handler);
	race.qp = create_rc_qp(run, race.cq, DEPTH);
	race.bystander = create_rc_qp(run, race.cq, DEPTH);

	if (CHECK(run, !IS_ERR(race.qp) && !IS_ERR(race.bystander)) &&
	    CHECK(run, !enter_init(race.bystander) && !enter_state(race.bystander, IB_QPS_ERR)))
		run_posters(&race, script);

	if (!IS_ERR(race.bystander))
		ib_destroy_qp(race.bystander);
	if (!IS_ERR(race.qp))
		ib_destroy_qp(race.qp);
	ib_unregister_event_handler(&race.device_handler);
	ib_destroy_cq(race.cq);
}

static void cycle(struct race *race)
{
	struct rnd_state random;

	prandom_seed_state(&random, seed);
	for (unsigned int round = 0; round < rounds && !race->run->failed; round++) {
		connect_and_send(race, prandom_u32_state(&random) % (2 * DEPTH));
		fail_and_drain(race);
		reset(race);
	}
	CHECK(race->run, race->flushed >= 2 * rounds);
}

static void posts_race_with_error_and_reset(struct run *run)
{
	run_race(run, cycle);
}

/* The traffic goes on until the driver wants its device back, and is drained from within that call. */
static void outlive_the_driver(struct race *race)
{
	const unsigned long deadline = jiffies + 3 * PATIENCE;

	connect_and_send(race, DEPTH);
	WRITE_ONCE(race->run->is_waiting, true);
	while (!READ_ONCE(race->run->is_device_going) && CHECK(race->run, time_before(jiffies, deadline)) &&
	       !race->run->failed)
		complete_more(race, &race->posters[true], 1);
	WRITE_ONCE(race->run->is_waiting, false);
	fail_and_drain(race);
	reset(race);
	connect_and_send(race, DEPTH);
	fail_and_drain(race);
}

static void posts_race_with_the_drivers_removal(struct run *run)
{
	run_race(run, outlive_the_driver);
}

static void outlive_the_card(struct race *race)
{
	const unsigned long deadline = jiffies + 3 * PATIENCE;

	connect_and_send(race, DEPTH);
	WRITE_ONCE(race->run->is_waiting, true);
	while (!race->flushed && CHECK(race->run, time_before(jiffies, deadline)) && !race->run->failed) {
		complete_more(race, &race->posters[true], 1);
		msleep(200);
	}
	fail_and_drain(race);
	reset(race);

	while (!atomic_read(&race->fatal_events) && time_before(jiffies, deadline))
		msleep(20);
	CHECK(race->run, atomic_read(&race->fatal_events) == 1);
	CHECK(race->run, enter_init(race->qp) == -EIO);
}

static void posts_race_with_the_cards_death(struct run *run)
{
	run_race(run, outlive_the_card);
}

struct counted_request {
	struct ib_cqe cqe;
	unsigned int flushes;
};

static void count_flush(struct ib_cq *cq, struct ib_wc *completion)
{
	container_of(completion->wr_cqe, struct counted_request, cqe)->flushes +=
		completion->status == IB_WC_WR_FLUSH_ERR;
}

/* What the storage protocols do at removal. */
static void the_core_drains_a_dead_qp(struct run *run)
{
	struct counted_request request = {.cqe.done = count_flush};
	const struct ib_recv_wr receive = {.wr_cqe = &request.cqe};
	struct ib_cq *cq = ib_alloc_cq(run->device, NULL, 4 * DEPTH, 0, IB_POLL_SOFTIRQ);
	const unsigned long deadline = jiffies + 3 * PATIENCE;
	struct ib_qp *qp;

	if (!CHECK(run, !IS_ERR(cq)))
		return;
	qp = create_rc_qp(run, cq, DEPTH);
	if (CHECK(run, !IS_ERR(qp))) {
		CHECK(run, !connect_qp(qp, qp));
		for (int index = 0; index < DEPTH - 1; index++)
			CHECK(run, !ib_post_recv(qp, &receive, NULL));
		WRITE_ONCE(run->is_waiting, true);
		while (!READ_ONCE(request.flushes) && CHECK(run, time_before(jiffies, deadline)))
			msleep(200);

		ib_drain_qp(qp);
		CHECK(run, request.flushes == DEPTH - 1);
		ib_destroy_qp(qp);
	}
	ib_free_cq(cq);
}

static void note_last_wqe(struct ib_event *event, void *count)
{
	if (event->event == IB_EVENT_QP_LAST_WQE_REACHED)
		atomic_inc(count);
}

static void a_dead_qp_on_an_srq_reaches_its_last_wqe(struct run *run)
{
	const unsigned long deadline = jiffies + 3 * PATIENCE;
	atomic_t events = ATOMIC_INIT(0);
	struct ib_srq_init_attr shared = {.attr = {.max_wr = DEPTH, .max_sge = 1}};
	struct ib_cq *cq = ib_alloc_cq(run->device, NULL, DEPTH, 0, IB_POLL_WORKQUEUE);
	struct ib_qp_init_attr init = {
		.event_handler = note_last_wqe,
		.qp_context = &events,
		.send_cq = cq,
		.recv_cq = cq,
		.srq = ib_create_srq(run->pd, &shared),
		.cap = {.max_send_wr = 2, .max_send_sge = 1},
		.qp_type = IB_QPT_RC,
	};
	struct ib_qp *qp = IS_ERR(cq) || IS_ERR(init.srq) ? NULL : ib_create_qp(run->pd, &init);

	if (CHECK(run, !IS_ERR_OR_NULL(qp))) {
		CHECK(run, !connect_qp(qp, qp));
		WRITE_ONCE(run->is_waiting, true);
		while (!atomic_read(&events) && CHECK(run, time_before(jiffies, deadline)))
			msleep(200);
		ib_drain_qp(qp);
		msleep(100);
		CHECK(run, atomic_read(&events) == 1);
		ib_destroy_qp(qp);
	}
	if (!IS_ERR(init.srq))
		ib_destroy_srq(init.srq);
	if (!IS_ERR(cq))
		ib_free_cq(cq);
}

const struct consumer_case request_cases[] = {
	CASE(posts_race_with_error_and_reset),		CASE(posts_race_with_the_cards_death),
	CASE(posts_race_with_the_drivers_removal),	CASE(the_core_drains_a_dead_qp),
	CASE(a_dead_qp_on_an_srq_reaches_its_last_wqe), {},
};
