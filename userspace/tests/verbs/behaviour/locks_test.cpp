// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Every verb can be used inside a poll, inside a batch, and before an event is acknowledged. The exceptions
// are the stock providers': a verb that purges or resizes the CQ being polled, and creating or destroying a
// QP while another QP's destruction waits.
#include <future>
#include <thread>

#include <unistd.h>

#include "loopback.hpp"

namespace ridge::test {
namespace {

using namespace std::chrono_literals;

// A verb that waits for such a lock never returns, so each test is a process of its own, with an alarm. What
// it has printed names the verb.
template <class Body> void expect_to_end(Body body)
{
	EXPECT_EXIT(
		{
			alarm(std::chrono::duration_cast<std::chrono::seconds>(patience).count());
			body();
			_exit(0);
		},
		testing::ExitedWithCode(0), "");
}

#define USE(...) (std::fputs(#__VA_ARGS__ "\n", stderr), __VA_ARGS__)

// Two UD QPs on one CQ, and whatever the other verbs need.
struct Program {
	explicit Program(bool is_extended = false)
		: cq(is_extended ? create_extended_cq()
				 : own(ibv_create_cq(context, 64, nullptr, nullptr, 0), "create a CQ"))
	{
	}

	Owned<ibv_cq> create_extended_cq() const
	{
		ibv_cq_init_attr_ex wanted{.cqe = 64};
		return own(ibv_cq_ex_to_cq(ibv_create_cq_ex(context, &wanted)), "create a CQ");
	}

	Owned<ibv_qp> create_qp(ibv_cq *completions, ibv_srq *shared = nullptr, u32 more = 0) const
	{
		ibv_qp_init_attr_ex wanted{.send_cq = completions,
					   .recv_cq = completions,
					   .srq = shared,
					   .cap = {8, 8, 1, 1, 0},
					   .qp_type = IBV_QPT_UD,
					   .comp_mask = IBV_QP_INIT_ATTR_PD | more,
					   .pd = port.pd.get(),
					   .send_ops_flags = IBV_QP_EX_WITH_SEND};
		return own(ibv_create_qp_ex(context, &wanted), "create a QP");
	}

	void send(ibv_qp *from, u32 to) const
	{
		ibv_send_wr request{.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED},
			*refused = nullptr;
		request.wr.ud = {ah.get(), to, test_qkey};
		check(ibv_post_send(from, &request, &refused), "post a send");
	}

	void receive(ibv_qp *on, ibv_srq *shared = nullptr) const
	{
		ibv_sge entry = memory.entry(0, page_size);
		ibv_recv_wr request{.sg_list = &entry, .num_sge = 1}, *refused = nullptr;
		check(shared ? ibv_post_srq_recv(shared, &request, &refused)
			     : ibv_post_recv(on, &request, &refused),
		      "post a receive");
	}

	// From RESET, through every state, to ERR.
	void use_qp(ibv_qp *subject) const
	{
		const ibv_gid group{.raw = {0xff, 0x12}};
		ibv_qp_attr attributes{};
		ibv_qp_init_attr creation{};
		USE(connect(subject, {.path = path}));
		USE(receive(subject));
		USE(send(subject, subject->qp_num));
		check(USE(ibv_query_qp(subject, &attributes, IBV_QP_STATE, &creation)), "query a QP");
		check(USE(ibv_attach_mcast(subject, &group, 0xc001)), "attach a QP");
		check(USE(ibv_detach_mcast(subject, &group, 0xc001)), "detach a QP");
		USE(enter_state(subject, IBV_QPS_SQD));
		USE(enter_state(subject, IBV_QPS_ERR));
		check(USE(ibv_req_notify_cq(subject->send_cq, 0)), "arm a CQ");
	}

	void use_new_objects() const
	{
		const Port again = USE(Port{device_under_test()});
		const auto pd = USE(own(ibv_alloc_pd(context), "allocate a PD"));
		const Memory region = USE(Memory{pd.get(), page_size});
		ibv_ah_attr address = path;
		USE(own(ibv_create_ah(pd.get(), &address), "create an address handle"));
		const Cq other = USE(Cq{port, 1});
		check(USE(ibv_resize_cq(other.cq.get(), 100)), "resize a CQ");
		USE(other.poll());

		auto shared = USE(create_srq(port, 4, 1));
		ibv_srq_attr limit{.srq_limit = 1};
		USE(receive(nullptr, shared.get()));
		check(USE(ibv_modify_srq(shared.get(), &limit, IBV_SRQ_LIMIT)), "arm an SRQ");
		check(USE(ibv_query_srq(shared.get(), &limit)), "query an SRQ");
		USE(shared.reset());
	}

	void use_connectx_verbs()
	{
		const Cq other{port, 1};
		const Memory region{port.pd.get(), page_size};
		ibv_modify_cq_attr moderation{IBV_CQ_ATTR_MODERATE, {}};
		check(USE(ibv_modify_cq(cq.get(), &moderation)), "moderate a CQ");
		check(USE(ibv_rereg_mr(region.region.get(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0,
				       IBV_ACCESS_LOCAL_WRITE)),
		      "change a region");
		if (port.limits.device_cap_flags & IBV_DEVICE_MEM_WINDOW)
			USE(own(ibv_alloc_mw(port.pd.get(), IBV_MW_TYPE_1), "allocate a window"));
		domain = USE(open_xrc_domain(port));
		USE(create_xrc_srq(port, domain.get(), other.cq.get(), 1));
		xrc_srq = USE(create_xrc_srq(port, domain.get(), cq.get(), 1));
	}

	// All but those that create or destroy a QP, or purge `cq`.
	void use_most_verbs()
	{
		use_qp(idle.get());
		use_new_objects();
		if (port.limits.device_cap_flags & IBV_DEVICE_XRC)
			use_connectx_verbs();
	}

	void create_and_destroy_qps()
	{
		late = USE(create_qp(cq.get()));
		use_qp(late.get());
		const Cq other{port, 4};
		auto elsewhere = USE(create_qp(other.cq.get()));
		use_qp(elsewhere.get());
		USE(enter_state(elsewhere.get(), IBV_QPS_RESET));
		USE(elsewhere.reset());
	}

	void purge_and_resize()
	{
		ibv_wc completion{};
		USE(ibv_poll_cq(cq.get(), 1, &completion));
		check(USE(ibv_resize_cq(cq.get(), 200)), "resize a CQ");
		USE(enter_state(idle.get(), IBV_QPS_RESET));
		USE(xrc_srq.reset());
	}

	ibv_async_event await(ibv_event_type type) const
	{
		for (ibv_async_event event{};; ibv_ack_async_event(&event)) {
			check_errno(ibv_get_async_event(context, &event) == 0, "read an event");
			if (event.event_type == type)
				return event;
		}
	}

	Port port{device_under_test()};
	ibv_context *context = port.context.get();
	ibv_ah_attr path = port.path_to(port.address);
	Memory memory{port.pd.get(), page_size};
	Owned<ibv_ah> ah = own(ibv_create_ah(port.pd.get(), &path), "create an address handle");
	Owned<ibv_cq> cq;
	Owned<ibv_qp> busy = create_qp(cq.get()), idle = create_qp(cq.get()), late;
	Owned<ibv_xrcd> domain;
	Owned<ibv_srq> xrc_srq;
};

// Another thread destroys `object`, which has to wait for `acknowledge`.
template <class Object> void while_destroying(Owned<Object> &object, auto use_verbs, auto acknowledge)
{
	auto destroyed = std::async(std::launch::async, [&] { object.reset(); });
	require(destroyed.wait_for(500ms) == std::future_status::timeout, "the destruction did not wait");
	use_verbs();
	acknowledge();
	destroyed.get();
}

void inside_a_poll()
{
	Program program{true};
	auto *cq = reinterpret_cast<ibv_cq_ex *>(program.cq.get());
	connect(program.busy.get(), {.path = program.path});
	program.send(program.busy.get(), program.idle->qp_num);
	for (ibv_poll_cq_attr plain{}; ibv_start_poll(cq, &plain) != 0;)
		std::this_thread::sleep_for(10ms);
	program.use_most_verbs();
	program.create_and_destroy_qps();
	ibv_end_poll(cq);
}

// The stock InfiniHost provider has no ibv_start_poll().
MARKED_TEST(Verb, WorksInsideAPollOnConnectX, connectx)
{
	expect_to_end(inside_a_poll);
}

MARKED_TEST(Verb, WorksInsideAPollOnInfiniHost, ridge_provider, infinihost)
{
	expect_to_end(inside_a_poll);
}

MARKED_TEST(Verb, WorksInsideABatch, ridge_provider)
{
	expect_to_end([] {
		Program program;
		const auto qp = program.create_qp(program.cq.get(), nullptr, IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);
		ibv_qp_ex *batch = ibv_qp_to_qp_ex(qp.get());
		ibv_wr_start(batch);
		ibv_wr_send(batch);
		ibv_wr_set_ud_addr(batch, program.ah.get(), qp->qp_num, test_qkey);
		program.use_most_verbs();
		program.create_and_destroy_qps();
		program.purge_and_resize();
		program.use_qp(qp.get());
		USE(enter_state(qp.get(), IBV_QPS_RESET));
		USE(connect(qp.get(), {.path = program.path}));
		check(ibv_wr_complete(batch), "complete the batch");
	});
}

TEST(Verb, WorksBeforeAnSrqsEventIsAcknowledged)
{
	expect_to_end([] {
		Program program;
		auto srq = create_srq(program.port, 4, 1);
		auto qp = program.create_qp(program.cq.get(), srq.get());
		ibv_srq_attr limit{.srq_limit = 1};
		connect(qp.get(), {.path = program.path});
		program.receive(nullptr, srq.get());
		check(ibv_modify_srq(srq.get(), &limit, IBV_SRQ_LIMIT), "arm an SRQ");
		program.send(qp.get(), qp->qp_num);
		ibv_async_event event = program.await(IBV_EVENT_SRQ_LIMIT_REACHED);
		qp.reset();
		while_destroying(
			srq,
			[&] {
				program.use_most_verbs();
				program.create_and_destroy_qps();
				program.purge_and_resize();
			},
			[&] { ibv_ack_async_event(&event); });
	});
}

TEST(Verb, WorksBeforeAQpsEventIsAcknowledged)
{
	expect_to_end([] {
		Program program;
		const auto srq = create_srq(program.port, 4, 1);
		auto qp = program.create_qp(program.cq.get(), srq.get());
		connect(qp.get(), {.path = program.path});
		enter_state(qp.get(), IBV_QPS_ERR);
		ibv_async_event event = program.await(IBV_EVENT_QP_LAST_WQE_REACHED);
		while_destroying(
			qp,
			[&] {
				program.use_most_verbs();
				program.purge_and_resize();
			},
			[&] { ibv_ack_async_event(&event); });
	});
}

TEST(Verb, WorksBeforeACompletionEventIsAcknowledged)
{
	expect_to_end([] {
		Program program;
		Cq armed{program.port, 4};
		auto qp = program.create_qp(armed.cq.get());
		connect(qp.get(), {.path = program.path});
		check(ibv_req_notify_cq(armed.cq.get(), 0), "arm a CQ");
		program.send(qp.get(), qp->qp_num);
		ibv_cq *source = nullptr;
		void *unused = nullptr;
		check_errno(ibv_get_cq_event(armed.channel.get(), &source, &unused) == 0, "read an event");
		qp.reset();
		while_destroying(
			armed.cq,
			[&] {
				program.use_most_verbs();
				program.create_and_destroy_qps();
				program.purge_and_resize();
			},
			[&] { ibv_ack_cq_events(source, 1); });
	});
}

} // namespace
} // namespace ridge::test
