// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ridge-mistake DEVICE MISTAKE...: makes each of a beginner's mistakes with two RC QPs on one port, and
// prints its name with the numbers that the lab's explanation should have.
#include <cerrno>
#include <cstdio>
#include <err.h>
#include <infiniband/verbs.h>
#include <span>
#include <string>
#include <string_view>
#include <unistd.h>

namespace {

constexpr unsigned region_size = 1024, message_size = 64, unused_lid = 77;

class Attempt {
public:
	Attempt(ibv_context *context, std::string_view mistake)
		: mistake_(mistake), pd_(need(ibv_alloc_pd(context))),
		  cq_(need(ibv_create_cq(context, 16, nullptr, nullptr, 0))),
		  region_(need(ibv_reg_mr(pd_, memory_, region_size,
					  IBV_ACCESS_LOCAL_WRITE | remote_write_unless("region-access")))),
		  sender_(create_qp()), receiver_(create_qp())
	{
		ibv_query_port(context, 1, &port_);
	}
	Attempt(const Attempt &) = delete;
	Attempt &operator=(const Attempt &) = delete;

	// The objects are left for the process's end, so that no number is used twice.
	void make()
	{
		std::printf("%s sender=%#x receiver=%#x key=%#x wrong_key=%#x wrong_qp=%#x buffer=%p\n",
			    std::string{mistake_}.c_str(), sender_->qp_num, receiver_->qp_num, region_->lkey,
			    wrong_key(), wrong_qp(), static_cast<void *>(memory_));
		const bool connected = connect(sender_, is("qp-number") ? wrong_qp() : receiver_->qp_num,
					       is("lid") ? unused_lid : port_.lid, 0) &&
				       connect(receiver_, sender_->qp_num, port_.lid, is("psn") ? 5000 : 0);
		if (!connected)
			return;
		post_receive();
		post_send();
		wait();
		ibv_qp_attr stop{.qp_state = IBV_QPS_ERR};
		ibv_modify_qp(sender_, &stop, IBV_QP_STATE);
	}

private:
	template <class T> static T *need(T *object)
	{
		if (!object)
			err(1, "cannot create an object");
		return object;
	}

	bool is(std::string_view mistake) const { return mistake == mistake_; }
	unsigned remote_write_unless(std::string_view mistake) const
	{
		return is(mistake) ? 0 : IBV_ACCESS_REMOTE_WRITE;
	}
	unsigned wrong_key() const { return region_->lkey ^ 0x80000080; }
	unsigned wrong_qp() const { return receiver_->qp_num + 1000; }

	ibv_qp *create_qp() const
	{
		ibv_qp_init_attr wanted{.send_cq = cq_,
					.recv_cq = cq_,
					.cap = {4, 4, 1, 1, 0},
					.qp_type = IBV_QPT_RC,
					.sq_sig_all = 1};
		return need(ibv_create_qp(pd_, &wanted));
	}

	bool connect(ibv_qp *qp, unsigned peer, uint16_t lid, unsigned psn) const
	{
		ibv_qp_attr with{.path_mtu = IBV_MTU_1024,
				 .rq_psn = psn,
				 .dest_qp_num = peer,
				 .qp_access_flags = remote_write_unless("qp-access"),
				 .ah_attr = {.dlid = lid, .port_num = 1},
				 .max_rd_atomic = 1,
				 .max_dest_rd_atomic = is("read-depth") ? uint8_t{200} : uint8_t{1},
				 .min_rnr_timer = 20,
				 .port_num = 1,
				 .timeout = 10,
				 .retry_cnt = 3,
				 .rnr_retry = is("no-receive-ever") ? uint8_t{7} : uint8_t{2}};
		const auto enter = [&](ibv_qp_state state, int mask) {
			with.qp_state = state;
			return ibv_modify_qp(qp, &with, IBV_QP_STATE | mask) == 0;
		};
		constexpr int to_rts = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
				       IBV_QP_MAX_QP_RD_ATOMIC;
		if (!enter(IBV_QPS_INIT, IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS))
			return false;
		if (is("false-state")) {
			with.cur_qp_state = IBV_QPS_RTR;
			return enter(IBV_QPS_RTS, IBV_QP_CUR_STATE | to_rts);
		}
		return enter(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
						  IBV_QP_MAX_DEST_RD_ATOMIC |
						  (is("mask") ? 0 : IBV_QP_MIN_RNR_TIMER)) &&
		       (is("not-in-rts") || enter(IBV_QPS_RTS, to_rts));
	}

	uint64_t address(unsigned offset) const { return reinterpret_cast<uintptr_t>(memory_) + offset; }

	void post_receive() const
	{
		ibv_sge entry{address(region_size / 2), is("short-receive") ? 8 : region_size / 2,
			      region_->lkey};
		ibv_recv_wr request{.sg_list = &entry, .num_sge = 1}, *refused = nullptr;
		errno = mistake_.starts_with("no-receive") ? 0 : ibv_post_recv(receiver_, &request, &refused);
		if (errno)
			err(1, "cannot post a receive");
	}

	void post_send() const
	{
		ibv_sge entry{address(0), is("bounds") ? 2 * region_size : message_size,
			      is("key") ? wrong_key() : region_->lkey};
		ibv_send_wr request{.wr_id = 1,
				    .sg_list = &entry,
				    .num_sge = 1,
				    .opcode = mistake_.ends_with("-access") ? IBV_WR_RDMA_WRITE : IBV_WR_SEND,
				    .wr = {.rdma = {address(region_size / 2), region_->rkey}}};
		ibv_send_wr *refused = nullptr;
		errno = ibv_post_send(sender_, &request, &refused);
		if (errno)
			err(1, "cannot post a send");
	}

	// For a second at most, since two of the mistakes never complete.
	void wait() const
	{
		ibv_wc completion{};
		for (int polls = 0; polls < 100 && completion.wr_id != 1; ++polls)
			if (ibv_poll_cq(cq_, 1, &completion) == 0)
				usleep(10'000);
	}

	static inline char memory_[4 * region_size];
	std::string_view mistake_;
	ibv_port_attr port_{};
	ibv_pd *pd_;
	ibv_cq *cq_;
	ibv_mr *region_;
	ibv_qp *sender_;
	ibv_qp *receiver_;
};

ibv_context *open_device(std::string_view name)
{
	for (ibv_device **device = ibv_get_device_list(nullptr); device && *device; ++device)
		if (ibv_get_device_name(*device) == name)
			return ibv_open_device(*device);
	return nullptr;
}

} // namespace

int main(int argc, char **argv)
{
	ibv_context *context = argc > 2 ? open_device(argv[1]) : nullptr;
	if (!context)
		errx(2, "usage: ridge-mistake DEVICE MISTAKE...");
	for (const char *mistake : std::span(argv, argc).subspan(2))
		Attempt{context, mistake}.make();
}
