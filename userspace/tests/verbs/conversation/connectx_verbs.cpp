// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fstream>

#include <fcntl.h>
#include <sys/mman.h>

#include "script.hpp"

namespace ridge::test {

namespace {

constexpr u32 connectx3 = 0x1003;

void completion_queues(const Stage &stage)
{
	step("moderate a CQ");
	const Cq cq{stage, 10};
	ibv_modify_cq_attr moderation{.attr_mask = IBV_CQ_ATTR_MODERATE, .moderate = {0x123, 0x456}};
	check(ibv_modify_cq(cq.cq.get(), &moderation), "moderate a CQ");

	// The stock driver offers them on older chips too, whose firmware does not.
	if (stage.limits.vendor_part_id != connectx3)
		return;
	step("timestamps");
	ibv_cq_init_attr_ex wanted{.cqe = 10, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
	own(ibv_cq_ex_to_cq(ibv_create_cq_ex(stage.context.get(), &wanted)), "create a CQ with timestamps");
}

void reregistration(const Stage &stage)
{
	step("re-register");
	const auto other_pd = own(ibv_alloc_pd(stage.context.get()), "allocate a PD");
	const auto region = own(ibv_reg_mr(stage.pd.get(), stage.bytes, 100, 0), "register memory");
	for (const int change :
	     {IBV_REREG_MR_CHANGE_ACCESS, IBV_REREG_MR_CHANGE_PD, IBV_REREG_MR_CHANGE_TRANSLATION})
		check_errno(ibv_rereg_mr(region.get(), change, other_pd.get(), stage.bytes + 0x1234, 500,
					 change == IBV_REREG_MR_CHANGE_ACCESS ? full_access : 0) == 0,
			    "re-register memory");
}

void large_pages(const Stage &stage)
{
	constexpr u64 size = 2 << 20, address = 0x2345'0000'0000;
	step("large pages");
	void *page = mmap(reinterpret_cast<void *>(address), size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_FIXED_NOREPLACE, -1, 0);
	check_errno(page != MAP_FAILED, "map a huge page");
	own(ibv_reg_mr(stage.pd.get(), page, size, full_access), "register a huge page");
}

void windows(const Stage &stage)
{
	if (!(stage.limits.device_cap_flags & IBV_DEVICE_MEM_WINDOW))
		return;
	step("a type 1 window");
	const Cq cq{stage, 10};
	const auto qp = stage.create_qp(IBV_QPT_RC, cq);
	stage.connect_to(qp.get(), qp->qp_num);
	const ibv_mw_bind_info range{stage.region.get(), stage.address(0x2345), 0x678,
				     IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
					     IBV_ACCESS_REMOTE_ATOMIC};
	using Window = std::unique_ptr<ibv_mw, int (*)(ibv_mw *)>;

	const Window first{ibv_alloc_mw(stage.pd.get(), IBV_MW_TYPE_1), ibv_dealloc_mw};
	check_errno(first != nullptr, "allocate a window");
	ibv_mw_bind bind{.send_flags = IBV_SEND_SIGNALED, .bind_info = range};
	check(ibv_bind_mw(qp.get(), first.get(), &bind), "bind a window");
	expect(cq, 1);

	if (!(stage.limits.device_cap_flags &
	      (IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B)))
		return;
	step("a type 2 window, and invalidation");
	const Window second{ibv_alloc_mw(stage.pd.get(), IBV_MW_TYPE_2), ibv_dealloc_mw};
	check_errno(second != nullptr, "allocate a window");
	u32 key = second->rkey;
	for (const ibv_wr_opcode opcode : {IBV_WR_LOCAL_INV, IBV_WR_SEND_WITH_INV}) {
		key = ibv_inc_rkey(key);
		ibv_send_wr request{.opcode = IBV_WR_BIND_MW};
		request.bind_mw = {second.get(), key, range};
		post(qp.get(), request);
		expect(cq, 1);

		if (opcode == IBV_WR_SEND_WITH_INV)
			stage.receive(qp.get());
		request = {.opcode = opcode};
		request.invalidate_rkey = key;
		post(qp.get(), request);
		expect(cq, opcode == IBV_WR_SEND_WITH_INV ? 2 : 1);
	}
}

void extended_reliable(const Stage &stage)
{
	step("XRC");
	ibv_context *context = stage.context.get();
	ibv_xrcd_init_attr domain_wanted{IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1, O_CREAT};
	const std::unique_ptr<ibv_xrcd, int (*)(ibv_xrcd *)> domain{ibv_open_xrcd(context, &domain_wanted),
								    ibv_close_xrcd};
	check_errno(domain != nullptr, "open an XRC domain");
	const Cq cq{stage, 10};
	ibv_srq_init_attr_ex srq_wanted{.attr = {.max_wr = 10, .max_sge = 1},
					.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
						     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
					.srq_type = IBV_SRQT_XRC,
					.pd = stage.pd.get(),
					.xrcd = domain.get(),
					.cq = cq.cq.get()};
	const auto srq = own(ibv_create_srq_ex(context, &srq_wanted), "create an XRC SRQ");

	ibv_qp_init_attr_ex wanted{
		.qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = domain.get()};
	const auto target = own(ibv_create_qp_ex(context, &wanted), "create an XRC target");
	wanted = {.send_cq = cq.cq.get(),
		  .cap = {.max_send_wr = 10, .max_send_sge = 1},
		  .qp_type = IBV_QPT_XRC_SEND,
		  .comp_mask = IBV_QP_INIT_ATTR_PD,
		  .pd = stage.pd.get()};
	const auto initiator = own(ibv_create_qp_ex(context, &wanted), "create an XRC initiator");
	stage.connect_to(target.get(), initiator->qp_num);
	stage.connect_to(initiator.get(), target->qp_num);

	ibv_sge entry = stage.entry(0x404, 100);
	ibv_recv_wr receive{.sg_list = &entry, .num_sge = 1}, *refused = nullptr;
	check(ibv_post_srq_recv(srq.get(), &receive, &refused), "post a receive");
	ibv_send_wr request{.sg_list = &entry, .num_sge = 1, .opcode = IBV_WR_SEND};
	check(ibv_get_srq_num(srq.get(), &request.qp_type.xrc.remote_srqn), "get an SRQ's number");
	post(initiator.get(), request);
	expect(cq, 2);
}

void kernel_verbs(const Stage &stage)
{
	for (const char *name : {"fast_registration_gathers_pages", "remote_invalidation_closes_a_region",
				 "masked_atomics_keep_to_their_fields"}) {
		step(name);
		const std::string order = name + std::string{" "} + stage.context->device->name;
		require(!!(std::ofstream{"/proc/ridge-consumer"} << order << std::flush), order + " failed");
	}
}

} // namespace

void use_connectx_verbs(const Stage &stage)
{
	completion_queues(stage);
	reregistration(stage);
	large_pages(stage);
	windows(stage);
	extended_reliable(stage);
	kernel_verbs(stage);
}

} // namespace ridge::test
