// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <array>

#include "script.hpp"

namespace ridge::test {

namespace {

constexpr u32 immediate = 0x11223344;
constexpr u32 remote_offset = 0x10008;

// A QP that is connected to itself, so that one CQ sees both ends.
struct Loop {
	Loop(const Stage &stage, ibv_qp_type type, bool with_grh = false, ibv_srq *srq = nullptr)
		: stage(stage), cq(stage, 100), qp(stage.create_qp(type, cq, srq))
	{
		stage.connect_to(qp.get(), qp->qp_num, with_grh);
	}

	ibv_send_wr request(ibv_wr_opcode opcode, int entries, unsigned flags = 0)
	{
		ibv_send_wr request{
			.sg_list = list.data(), .num_sge = entries, .opcode = opcode, .send_flags = flags};
		request.imm_data = immediate;
		request.wr.rdma = {stage.address(remote_offset), stage.region->rkey};
		return request;
	}

	void complete(const ibv_send_wr &request)
	{
		const bool is_received = request.opcode == IBV_WR_SEND ||
					 request.opcode == IBV_WR_SEND_WITH_IMM ||
					 request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
		if (is_received)
			stage.receive(qp.get());
		post(qp.get(), request);
		expect(cq, 1 + is_received);
	}

	void modify(ibv_qp_attr values, int mask) const
	{
		check(ibv_modify_qp(qp.get(), &values, mask), "modify a QP");
	}

	const Stage &stage;
	Cq cq;
	Owned<ibv_qp> qp;
	std::array<ibv_sge, 3> list{stage.entry(0x101, 8), stage.entry(0x202, 130), stage.entry(0x303, 1500)};
};

void regions(const Stage &stage)
{
	step("register");
	for (const int access : {0, int{IBV_ACCESS_LOCAL_WRITE}, int{IBV_ACCESS_REMOTE_READ},
				 IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
				 IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC})
		own(ibv_reg_mr(stage.pd.get(), stage.bytes + 0x123, 200, access), "register memory");
	own(ibv_reg_mr_iova2(stage.pd.get(), stage.bytes + 0x123, 200, 0xabcd'0000'0123, 0),
	    "register memory");
}

void sends(Loop &loop, std::initializer_list<ibv_wr_opcode> opcodes)
{
	for (const ibv_wr_opcode opcode : opcodes) {
		for (const int entries : {0, 1, 3})
			loop.complete(loop.request(opcode, entries));
		if (opcode == IBV_WR_RDMA_READ)
			continue;
		loop.complete(loop.request(opcode, 1, IBV_SEND_INLINE | IBV_SEND_SOLICITED));
		loop.complete(loop.request(opcode, 2, IBV_SEND_INLINE));
	}
}

void reliable(const Stage &stage)
{
	step("connect RC");
	Loop loop{stage, IBV_QPT_RC};
	step("RC sends, writes and reads");
	sends(loop, {IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
		     IBV_WR_RDMA_READ});

	step("atomics");
	for (const ibv_wr_opcode opcode : {IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD}) {
		ibv_send_wr request = loop.request(opcode, 1);
		request.wr.atomic = {stage.address(remote_offset), 0x0102030405060708, 0x1112131415161718,
				     stage.region->rkey};
		loop.complete(request);
	}

	step("lists and fences");
	for (u32 round = 0; round < 50; ++round) {
		ibv_send_wr first = loop.request(IBV_WR_RDMA_WRITE, 2, IBV_SEND_FENCE * (round % 2));
		ibv_send_wr unsignaled = loop.request(IBV_WR_RDMA_READ, 3);
		ibv_send_wr last = loop.request(IBV_WR_RDMA_WRITE, 1, IBV_SEND_FENCE | IBV_SEND_SIGNALED);
		first.next = &unsignaled;
		unsignaled.next = &last;
		post(loop.qp.get(), first);
		expect(loop.cq, 2);
	}

	step("arm a CQ");
	for (const bool solicited_only : {false, true, false, false, true}) {
		check(ibv_req_notify_cq(loop.cq.cq.get(), solicited_only), "arm a CQ");
		stage.receive(loop.qp.get(), 1);
		post(loop.qp.get(), loop.request(IBV_WR_SEND, 1, IBV_SEND_SOLICITED));
		require(loop.cq.take_event(), "no completion event came");
		expect(loop.cq, 2);
	}

	step("resize a CQ");
	check(ibv_resize_cq(loop.cq.cq.get(), 300), "resize a CQ");
	loop.complete(loop.request(IBV_WR_SEND, 1));

	step("flush and reset");
	stage.receive(loop.qp.get(), 3);
	enter_state(loop.qp.get(), IBV_QPS_ERR);
	expect(loop.cq, 1, IBV_WC_WR_FLUSH_ERR);
	enter_state(loop.qp.get(), IBV_QPS_RESET);
	stage.connect_to(loop.qp.get(), loop.qp->qp_num);
	loop.complete(loop.request(IBV_WR_SEND, 1));
	step("destroy RC");
}

void optional_attributes(const Stage &stage)
{
	step("optional attributes");
	Loop loop{stage, IBV_QPT_RC, true};
	ibv_qp_attr values{.path_mig_state = IBV_MIG_REARM,
			   .qp_access_flags = IBV_ACCESS_REMOTE_READ,
			   .ah_attr = stage.full_path(false),
			   .alt_ah_attr = stage.full_path(true),
			   .pkey_index = !stage.is_ethernet(),
			   .alt_pkey_index = 1,
			   .en_sqd_async_notify = 1,
			   .max_rd_atomic = 1,
			   .max_dest_rd_atomic = 2,
			   .min_rnr_timer = 9,
			   .port_num = 1,
			   .timeout = 17,
			   .retry_cnt = 3,
			   .rnr_retry = 2,
			   .alt_port_num = 1,
			   .alt_timeout = 18};
	loop.modify(values, IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER);

	if (!stage.is_ethernet()) {
		step("path migration");
		loop.modify(values, IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE);
	}

	step("drain the send queue");
	values.qp_state = IBV_QPS_SQD;
	loop.modify(values, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY);
	require(stage.next_event().event_type == IBV_EVENT_SQ_DRAINED, "the send queue did not drain");
	loop.modify(values, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_TIMEOUT |
				    IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC |
				    IBV_QP_MAX_DEST_RD_ATOMIC);
	enter_state(loop.qp.get(), IBV_QPS_RTS);

	step("query a QP");
	ibv_qp_init_attr created{};
	check(ibv_query_qp(loop.qp.get(), &values, IBV_QP_STATE, &created), "query a QP");
}

void unreliable(const Stage &stage)
{
	step("UC");
	Loop loop{stage, IBV_QPT_UC, true};
	sends(loop, {IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE});
}

void datagrams(const Stage &stage)
{
	step("UD");
	Loop loop{stage, IBV_QPT_UD};
	std::array<Owned<ibv_ah>, 2> handles;
	for (const bool with_grh : {false, true}) {
		ibv_ah_attr path = stage.full_path(with_grh);
		handles[with_grh] = own(ibv_create_ah(stage.pd.get(), &path), "create an address handle");
		for (ibv_send_wr request :
		     {loop.request(IBV_WR_SEND, 3), loop.request(IBV_WR_SEND_WITH_IMM, 1),
		      loop.request(IBV_WR_SEND, 2, IBV_SEND_INLINE)}) {
			request.wr.ud = {handles[with_grh].get(), loop.qp->qp_num, test_qkey};
			loop.complete(request);
		}
	}

	step("multicast");
	const auto second = stage.create_qp(IBV_QPT_UD, loop.cq);
	stage.connect_to(second.get(), 0);
	const ibv_gid group{.raw = {0xff, 0x12, 0x40, 0x1b, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}};
	for (ibv_qp *qp : {loop.qp.get(), second.get()})
		check(ibv_attach_mcast(qp, &group, 0xc001), "attach to a group");
	for (ibv_qp *qp : {loop.qp.get(), second.get()})
		check(ibv_detach_mcast(qp, &group, 0xc001), "detach from a group");

	step("a send error");
	ibv_send_wr request = loop.request(IBV_WR_SEND, 1);
	request.wr.ud = {handles[0].get(), loop.qp->qp_num, test_qkey};
	loop.list[0] = stage.entry(Stage::size - 1, 2);
	post(loop.qp.get(), request);
	expect(loop.cq, 1, IBV_WC_LOC_PROT_ERR);
	loop.modify({.qp_state = IBV_QPS_RTS, .cur_qp_state = IBV_QPS_SQE, .qkey = 0x7654321},
		    IBV_QP_STATE | IBV_QP_CUR_STATE | IBV_QP_QKEY);
}

void shared_receives(const Stage &stage)
{
	step("SRQ");
	const auto srq = create_srq(stage, 15, 3);
	Loop loop{stage, IBV_QPT_RC, false, srq.get()};
	for (u32 round = 0; round < 20; ++round)
		loop.complete(loop.request(IBV_WR_SEND, 1));
	ibv_srq_attr attributes{.srq_limit = 5};
	check(ibv_modify_srq(srq.get(), &attributes, IBV_SRQ_LIMIT), "arm an SRQ");
	check(ibv_query_srq(srq.get(), &attributes), "query an SRQ");
}

} // namespace

void use_common_verbs(const Stage &stage)
{
	regions(stage);
	reliable(stage);
	optional_attributes(stage);
	unreliable(stage);
	datagrams(stage);
	shared_receives(stage);
}

} // namespace ridge::test
