/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Tests that use a device as a kernel consumer does, whichever driver it has:
 *
 *	echo "CASE DEVICE" >/proc/ridge-consumer
 *
 * The write fails if the case does, and the log says why. Cases may run side by side.
 */
#ifndef RIDGE_CONSUMER_H
#define RIDGE_CONSUMER_H

#include <rdma/ib_verbs.h>

/* Guests are emulated, and may share a busy host. */
#define PATIENCE (60 * HZ)
#define TEST_PORT 1

/* One run of one case. The device is not removed before it ends. */
struct run {
	struct ib_device *device;
	struct ib_pd *pd;
	bool failed;
	/* For something from outside, such as a fault. A read of /proc/ridge-consumer names the device then.
	 */
	bool is_waiting;
	/* The driver is waiting for the run to end. */
	bool is_device_going;
	struct list_head link;
};

struct consumer_case {
	const char *name;
	void (*body)(struct run *run);
};

#define CASE(function) {#function, function}

/* Each file's cases, ending with an empty one. main.c lists them. */
extern const struct consumer_case cost_cases[], lifetime_cases[], mad_cases[], request_cases[], verb_cases[],
	shortage_cases[];

/* Fails the run unless the condition holds, and returns whether it does. It works in any context. */
#define CHECK(run, condition) check_at(run, condition, #condition, __FILE__, __LINE__)
bool check_at(struct run *run, bool holds, const char *text, const char *file, int line);

/* An RC QP with one entry for each request, and all of them signaled. */
struct ib_qp *create_rc_qp(struct run *run, struct ib_cq *cq, u32 depth);
int enter_state(struct ib_qp *qp, enum ib_qp_state state);
int enter_init(struct ib_qp *qp);
/* To the port itself: by this LID, or on Ethernet by its first GID. */
struct rdma_ah_attr path_to_self(struct ib_device *device, u16 lid);
/* From RESET to RTS. The peer is on the same port, and may be the QP itself. */
int connect_qp(struct ib_qp *qp, const struct ib_qp *peer);

#endif
