// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Races between posts, transitions, events and destruction, on a card that keeps running.
#include <algorithm>
#include <atomic>
#include <csignal>
#include <random>
#include <thread>

#include "patient.hpp"

namespace ridge::test {
namespace {

using namespace std::chrono_literals;

// A thread that posts to one queue while it is enabled. A request's ID is its place and its queue.
class Poster {
public:
	Poster(const End &end, bool sends)
		: is_enabled(!sends), end_(end), sends_(sends),
		  thread_([this](const std::stop_token &stop) { keep_posting(stop); })
	{
	}

	std::atomic<bool> is_enabled;
	std::atomic<u64> accepted = 0, refused = 0;
	u64 completed = 0; // or discarded by a reset
	// Of the requests before this one, a reset may have discarded some more.
	u64 first_certain = 0;

private:
	int post_next() const
	{
		const u64 id = accepted << 1 | sends_;
		return sends_ ? end_.post(ibv_send_wr{
					.wr_id = id, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED})
			      : end_.post(ibv_recv_wr{.wr_id = id});
	}

	void keep_posting(const std::stop_token &stop)
	{
		while (!stop.stop_requested()) {
			const int error = is_enabled ? post_next() : ENOMEM;
			EXPECT_TRUE(error == 0 || error == ENOMEM || error == EINVAL) << error;
			accepted += error == 0;
			// A send may not be posted in the states between RESET and RTS.
			if (error == EINVAL) {
				is_enabled = !sends_;
				++refused;
			}
			if (error != 0)
				std::this_thread::sleep_for(30ms);
		}
	}

	const End &end_;
	bool sends_;
	std::jthread thread_;
};

class Race : public Patient {
protected:
	// Each completion must be the next of its queue, so none is missed and none comes twice.
	void complete_until(const Poster &poster, u64 goal, bool is_dead = false)
	{
		while (poster.completed < goal) {
			// A dead card's CQ has one event, and is polled from then on.
			std::optional<ibv_wc> completion = is_dead ? end.cq.poll() : end.cq.wait();
			if (!completion)
				wait_until("a request is flushed",
					   [&] { return (completion = end.cq.poll()).has_value(); });
			Poster &owner = posters[completion->wr_id & 1];
			const u64 place = completion->wr_id >> 1;
			require(place == owner.completed ||
					(place > owner.completed && place <= owner.first_certain),
				"a request was lost or repeated");
			owner.completed = place + 1;
			owner.first_certain = 0;
			EXPECT_TRUE(completion->status == IBV_WC_SUCCESS ||
				    completion->status == IBV_WC_WR_FLUSH_ERR);
			flushed += completion->status == IBV_WC_WR_FLUSH_ERR;
		}
	}

	void connect_and_send(u64 count)
	{
		connect(end.qp.get(), {.path = port.path_to(port.address), .peer_qp = end.qp->qp_num});
		posters[1].is_enabled = true;
		complete_until(posters[1], posters[1].completed + count);
	}

	void fail_drain_and_reset(bool is_dead = false)
	{
		enter_state(end.qp.get(), IBV_QPS_ERR);
		for (const Poster &poster : posters)
			complete_until(poster, poster.accepted + 2, is_dead);

		auto &[receives, sends] = posters;
		const u64 refused = sends.refused;
		enter_state(end.qp.get(), IBV_QPS_RESET);
		// Receives go on being accepted, and those after the reset are kept.
		receives.first_certain = receives.accepted + 1;
		wait_until("a send is refused", [&] {
			std::this_thread::sleep_for(40ms);
			return sends.refused != refused;
		});
		sends.completed = sends.accepted;
		EXPECT_FALSE(end.cq.poll());
	}

	Port port{device};
	End end{port, IBV_QPT_RC};
	Poster posters[2] = {{end, false}, {end, true}};
	u64 flushed = 0;
};

MARKED_TEST_F(Race, WithErrorAndResetLosesNoRequest, quick)
{
	constexpr u64 rounds = 5;
	std::mt19937 random{test_seed()};
	for (u64 round = 0; round < rounds; ++round) {
		connect_and_send(random() % 20);
		fail_drain_and_reset();
	}
	EXPECT_GE(flushed, 2 * rounds);
}

TEST_F(Race, WithTheCardsDeathLosesNoRequest)
{
	connect_and_send(10);
	card.ask("catastrophic alive=1");
	while (flushed == 0)
		complete_until(posters[1], posters[1].completed + 1, true);
	fail_drain_and_reset(true);
	wait_until("the device is back", [&] { return logged(", firmware ") == 1; });
}

using KernelRace = Patient;

MARKED_TEST_F(KernelRace, WithErrorAndResetLosesNoRequest, quick)
{
	check(write_file("/sys/module/ridge_consumer/parameters/seed", std::to_string(test_seed())),
	      "set the seed");
	EXPECT_EQ(in_kernel("posts_race_with_error_and_reset").get(), 0);
}

TEST_F(KernelRace, WithTheCardsDeathOnlyLosesAMad)
{
	card.ask("slow-sends ms=50000");
	auto sending = in_kernel("a_mad_is_lost_and_later_ones_fail");
	wait_for_kernel_cases(1);
	card.ask("catastrophic");
	EXPECT_EQ(sending.get(), 0);
	card.ask("clear");
	wait_until("the device is back", [&] { return logged(", firmware ") == 1; });
}

class Lifetime : public Patient {
protected:
	// A quiet event raises no interrupt, so it waits in its queue.
	void run_among_events(const char *name, std::initializer_list<const char *> events)
	{
		const u64 before = card.get("events_injected");
		for (const std::string event : events)
			card.ask("event times=all " + event);
		EXPECT_EQ(in_kernel(name).get(), 0);
		EXPECT_GE(card.get("events_injected") - before, 10 * events.size());
	}
};

MARKED_TEST_F(Lifetime, AnEventJustAfterCreationFindsAWholeObjectOrNone, quick)
{
	run_among_events(
		"events_find_whole_objects",
		{"when=after on=SW2HW_CQ type=cq_error", "when=after on=SW2HW_CQ type=cq_error quiet=1",
		 "when=after on=SW2HW_SRQ type=srq_limit", "when=after on=SW2HW_SRQ type=srq_limit quiet=1",
		 "when=after on=RST2INIT_QP type=communication_established count=2"});
}

MARKED_TEST_F(Lifetime, AnEventAtDestructionReachesNoSuccessor, quick)
{
	run_among_events("last_events_reach_no_successor", {"when=before on=2RST_QP type=qp_fatal",
							    "when=after on=2RST_QP type=qp_fatal quiet=1",
							    "when=before on=HW2SW_SRQ type=srq_limit",
							    "when=after on=HW2SW_SRQ type=srq_limit quiet=1",
							    "when=before on=HW2SW_CQ type=cq_error quiet=1",
							    "when=after on=HW2SW_CQ type=cq_error quiet=1"});
}

MARKED_TEST_F(Lifetime, AStaleTokenCompletesNoCommand, quick)
{
	card.ask("stale-token times=all");
	expect_traffic();
	EXPECT_EQ(logged("stopping the card"), 0);
}

TEST_F(Lifetime, AProcessKilledInMidTrafficLeavesNothing)
{
	constexpr char objects[] = "qps cqs srqs mpts";
	expect_ip_traffic();
	const auto baseline = card.state(objects);
	for (int round = 0; round < 3; ++round) {
		const Child child{[&](const auto &ready) {
			const Port port{device};
			End end{port, IBV_QPT_RC};
			const Memory target{port.pd.get(), page_size};
			connect(end.qp.get(),
				{.path = port.path_to(port.address), .peer_qp = end.qp->qp_num});
			for (u64 id = 0;; ++id) {
				check(end.post(end.request(IBV_WR_RDMA_WRITE, id, target, 0, page_size)),
				      "post");
				if (id >= 6)
					end.cq.wait();
				if (id == 20)
					ready();
			}
		}};
		EXPECT_NE(card.state(objects), baseline);
	}
	EXPECT_EQ(card.state(objects), baseline);
	expect_traffic();
}

TEST_F(Lifetime, AnOverrunCqHarmsOnlyItsOwner)
{
	const Port owner{device}, other{device};
	End bystander{other, IBV_QPT_RC};
	connect(bystander.qp.get(), {.path = other.path_to(other.address), .peer_qp = bystander.qp->qp_num});
	const Cq small{owner, 1};
	End end{owner, IBV_QPT_RC, nullptr, small.cq.get()};
	// Not by a flush, which on Tavor takes one entry for all the requests.
	connect(end.qp.get(), {.path = owner.path_to(owner.address), .peer_qp = end.qp->qp_num});
	for (int id = 0; id < small.cq->cqe + 2; ++id)
		ASSERT_EQ(end.post(end.request(IBV_WR_RDMA_WRITE, id, end.memory, page_size)), 0);

	ibv_async_event event = owner.next_event();
	while (event.event_type == IBV_EVENT_QP_FATAL)
		event = owner.next_event();
	EXPECT_EQ(event.event_type, IBV_EVENT_CQ_ERR);
	EXPECT_EQ(event.element.cq, small.cq.get());
	EXPECT_FALSE(wait_readable(other.context->async_fd, quiet_time));
	ASSERT_EQ(bystander.post(bystander.request(IBV_WR_RDMA_WRITE, 1, bystander.memory, page_size)), 0);
	EXPECT_TRUE(completes(bystander.cq, 1));
}

// More completions than it holds get through only if the card can still read the CQ's doorbell records.
void expect_laps(const Port &port, const Cq &cq)
{
	End end{port, IBV_QPT_RC, nullptr, cq.cq.get()};
	enter_init(end.qp.get(), port.number);
	enter_state(end.qp.get(), IBV_QPS_ERR);
	for (int id = 0; id < cq.cq->cqe + 2; ++id) {
		ASSERT_EQ(end.post(end.request(IBV_WR_SEND, id)), 0);
		ASSERT_TRUE(completes(cq, id, IBV_WC_WR_FLUSH_ERR));
	}
}

TEST_F(Lifetime, CqsThatShareADoorbellPageCanGoInAnyOrder)
{
	const Port port{device};
	std::array order{0, 1, 2};
	do {
		std::array<std::optional<Cq>, order.size()> cqs;
		for (auto &cq : cqs)
			cq.emplace(port, 1);
		for (const int doomed : order) {
			cqs[doomed].reset();
			for (const auto &survivor : cqs)
				if (survivor)
					expect_laps(port, *survivor);
		}
	} while (std::ranges::next_permutation(order).found);
}

using Device = Patient;

TEST_F(Device, CarriesTraffic)
{
	expect_traffic();
	expect_ip_traffic();
}

} // namespace
} // namespace ridge::test
