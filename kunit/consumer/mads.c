// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What the RDMA core's agents see of the MADs that they send on QP1. */
#include <linux/delay.h>
#include <rdma/ib_mad.h>

#include "consumer.h"

struct sender {
	struct ib_mad_agent *agent;
	struct ib_ah *path;
	struct completion sent;
	enum ib_wc_status status;
};

static void on_sent(struct ib_mad_agent *agent, struct ib_mad_send_wc *completion)
{
	struct sender *sender = agent->context;

	sender->status = completion->status;
	ib_free_send_mad(completion->send_buf);
	complete(&sender->sent);
}

/* The MAD asks for no answer. */
static bool send_mad(struct run *run, struct sender *sender)
{
	struct ib_mad_send_buf *mad = ib_create_send_mad(sender->agent, 1, 0, 0, IB_MGMT_MAD_HDR,
							 IB_MGMT_MAD_DATA, GFP_KERNEL, IB_MGMT_BASE_VERSION);

	if (!CHECK(run, !IS_ERR(mad)))
		return false;
	mad->ah = sender->path;
	if (!CHECK(run, ib_post_send_mad(mad, NULL) == 0)) {
		ib_free_send_mad(mad);
		return false;
	}
	WRITE_ONCE(run->is_waiting, true);
	return CHECK(run, wait_for_completion_timeout(&sender->sent, PATIENCE));
}

static void send_until_one_fails(struct run *run, struct sender *sender)
{
	const unsigned long deadline = jiffies + PATIENCE;

	if (!send_mad(run, sender) || !CHECK(run, sender->status == IB_WC_SUCCESS))
		return;
	while (sender->status == IB_WC_SUCCESS && time_before(jiffies, deadline) && send_mad(run, sender))
		msleep(20);
	CHECK(run, sender->status == IB_WC_GENERAL_ERR);
}

/* The card must hold the first MAD back, and then die. */
static void a_mad_is_lost_and_later_ones_fail(struct run *run)
{
	struct rdma_ah_attr path = path_to_self(run->device, 1);
	struct sender sender = {};

	init_completion(&sender.sent);
	sender.agent =
		ib_register_mad_agent(run->device, TEST_PORT, IB_QPT_GSI, NULL, 0, on_sent, NULL, &sender, 0);
	if (!CHECK(run, !IS_ERR(sender.agent)))
		return;
	sender.path = rdma_create_ah(sender.agent->qp->pd, &path, RDMA_CREATE_AH_SLEEPABLE);
	if (CHECK(run, !IS_ERR(sender.path)))
		send_until_one_fails(run, &sender);
	ib_unregister_mad_agent(sender.agent);
	if (!IS_ERR(sender.path))
		rdma_destroy_ah(sender.path, RDMA_DESTROY_AH_SLEEPABLE);
}

const struct consumer_case mad_cases[] = {
	CASE(a_mad_is_lost_and_later_ones_fail),
	{},
};
