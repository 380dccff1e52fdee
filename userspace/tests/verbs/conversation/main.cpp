// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <algorithm>

#include <sys/mman.h>

#include "lab_fault.hpp"
#include "script.hpp"
#include "support/program.hpp"

namespace ridge::test {

namespace {

constexpr u64 stage_address = 0x1234'5678'0000;
constexpr u32 first_psn = 0xabcdef;

std::optional<lab::Card> model;
std::optional<u8> roce_gid;

u8 *map_stage()
{
	void *pages = mmap(reinterpret_cast<void *>(stage_address), Stage::size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	check_errno(pages != MAP_FAILED, "map memory");
	return static_cast<u8 *>(pages);
}

std::string parse(int argc, char **argv)
{
	require(argc == 3 || argc == 4, "name a device and its card");
	model.emplace(static_cast<int>(parse_number(argv[2], 15)));
	if (argc == 4)
		roce_gid = parse_number(argv[3], 127);
	return argv[1];
}

bool run(const std::string &device)
{
	if (!roce_gid)
		manage_port(device);
	step("open");
	const Stage stage{device, roce_gid};
	if (roce_gid)
		ask_for_counters(stage);
	use_common_verbs(stage);
	if (stage.is_connectx())
		use_connectx_verbs(stage);
	step("close");
	return true;
}

} // namespace

void step(const std::string &name)
{
	std::string word = name;
	std::ranges::replace(word, ' ', '_');
	model->ask("mark " + word);
}

Stage::Stage(const std::string &device, std::optional<u8> gid)
	: Port(device, 1, gid), bytes(map_stage()),
	  region(own(ibv_reg_mr(pd.get(), bytes, size, full_access | IBV_ACCESS_MW_BIND * is_connectx()),
		     "register memory"))
{
}

ibv_ah_attr Stage::full_path(bool with_grh) const
{
	with_grh |= is_ethernet();
	ibv_ah_attr path{.dlid = own_lid + 3,
			 .sl = 5,
			 .src_path_bits = 3,
			 .static_rate = IBV_RATE_2_5_GBPS,
			 .is_global = with_grh,
			 .port_num = number};
	if (with_grh)
		path.grh = {.dgid = Port::address.gid,
			    .flow_label = 0xbcdef,
			    .sgid_index = gid_index,
			    .hop_limit = 7,
			    .traffic_class = 0x9a};
	return path;
}

Owned<ibv_qp> Stage::create_qp(ibv_qp_type type, const Cq &cq, ibv_srq *srq) const
{
	ibv_qp_init_attr wanted{.send_cq = cq.cq.get(), .recv_cq = cq.cq.get(), .srq = srq, .qp_type = type};
	wanted.cap = {.max_send_wr = 32,
		      .max_recv_wr = srq ? 0U : 32U,
		      .max_send_sge = 3,
		      .max_recv_sge = srq ? 0U : 3U,
		      .max_inline_data = 150};
	return own(ibv_create_qp(pd.get(), &wanted), "create a QP");
}

void Stage::connect_to(ibv_qp *qp, u32 peer, bool with_grh) const
{
	ibv_qp_attr values{.qp_state = IBV_QPS_RTR,
			   .path_mtu = IBV_MTU_1024,
			   .rq_psn = first_psn,
			   .sq_psn = first_psn,
			   .dest_qp_num = peer,
			   .ah_attr = full_path(with_grh),
			   .max_rd_atomic = 2,
			   .max_dest_rd_atomic = 4,
			   .min_rnr_timer = 13,
			   .timeout = 19,
			   .retry_cnt = 6,
			   .rnr_retry = 5};
	const ibv_qp_type type = qp->qp_type;
	const bool requests = type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND;
	const bool responds = type == IBV_QPT_RC || type == IBV_QPT_XRC_RECV;

	enter_init(qp, number);
	int mask = IBV_QP_STATE;
	mask |= type != IBV_QPT_UD ? IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN : 0;
	mask |= responds ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0;
	check(ibv_modify_qp(qp, &values, mask), "move a QP to RTR");

	values.qp_state = IBV_QPS_RTS;
	mask = IBV_QP_STATE | IBV_QP_SQ_PSN | (requests || responds ? IBV_QP_TIMEOUT : 0);
	mask |= requests ? IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0;
	check(ibv_modify_qp(qp, &values, mask), "move a QP to RTS");
}

void Stage::receive(ibv_qp *qp, u32 entries) const
{
	ibv_sge list[] = {entry(0x8001, 3000), entry(0x9002, 3000), entry(0xa003, 3000)};
	ibv_recv_wr request{.sg_list = list, .num_sge = static_cast<int>(entries)}, *refused = nullptr;
	check(qp->srq ? ibv_post_srq_recv(qp->srq, &request, &refused)
		      : ibv_post_recv(qp, &request, &refused),
	      "post a receive");
}

void post(ibv_qp *qp, ibv_send_wr request)
{
	ibv_send_wr *refused = nullptr;
	request.send_flags |= IBV_SEND_SIGNALED;
	check(ibv_post_send(qp, &request, &refused), "post a send");
}

// Polls one at a time and never arms, so that the doorbells do not depend on timing.
void expect(const Cq &cq, u32 completions, ibv_wc_status status)
{
	const auto deadline = std::chrono::steady_clock::now() + patience;
	while (completions != 0) {
		require(std::chrono::steady_clock::now() < deadline, "a completion never came");
		if (const auto completion = cq.poll()) {
			require(completion->status == status, ibv_wc_status_str(completion->status));
			--completions;
		}
	}
}

} // namespace ridge::test

int main(int argc, char **argv)
{
	using namespace ridge::test;
	return run_program(argc, argv, "usage: ridge-conversation DEVICE CARD [GID on Ethernet]\n", parse,
			   run);
}
