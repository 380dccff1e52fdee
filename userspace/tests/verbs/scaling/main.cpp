// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What each verb costs among N objects of every kind, and among ten times as many. It prints
// "VERB <tab> OBJECTS <tab> COST". The cost is the thread's CPU time, in the provider and the kernel, and
// under the lab's --icount a nanosecond is an instruction. It ends by having the card fail.
#include <algorithm>
#include <deque>
#include <format>
#include <map>

#include "support/program.hpp"
#include "support/verbs.hpp"

namespace ridge::test {
namespace {

constexpr int samples = 15;
constexpr u32 receives_per_qp = 4;

struct Options {
	std::string device;
	u32 card;
	u32 objects;
};

// Reports each verb's median, less the cost of reading the clock.
class Meter {
public:
	explicit Meter(u32 objects) : objects_(objects)
	{
		for (int sample = 0; sample < samples; ++sample)
			(*this)("", [] {});
	}

	~Meter()
	{
		const u64 clock = median(costs_.extract("").mapped());
		for (const auto &[verb, costs] : costs_)
			std::printf("%s\t%u\t%lld\n", verb.c_str(), objects_,
				    static_cast<long long>(median(costs) - clock));
	}

	void operator()(const std::string &verb, auto call)
	{
		const u64 start = cpu_time();
		call();
		const u64 cost = cpu_time() - start;
		costs_[verb].push_back(cost);
	}

private:
	static u64 median(std::vector<u64> costs)
	{
		std::ranges::sort(costs);
		return costs[costs.size() / 2];
	}

	u32 objects_;
	std::map<std::string, std::vector<u64>> costs_;
};

// Objects of every kind. All the QPs and XRC SRQs share one CQ.
class Crowd {
public:
	Crowd(const Port &port, u32 size) : port_(port), cq_(port, 2 * receives_per_qp * size)
	{
		if (port.limits.device_cap_flags & IBV_DEVICE_XRC)
			domain_ = open_xrc_domain(port);
		while (qps_.size() < size)
			for_each_kind([](const char *, auto &objects, auto create) {
				objects.push_back(create());
			});
		for (const auto &qp : qps_) {
			const ibv_gid group = group_of(qp);
			connect(qp.get(), {.path = path_});
			check(ibv_attach_mcast(qp.get(), &group, group_lid), "attach a QP");
		}
	}

	void measure()
	{
		Meter meter{static_cast<u32>(qps_.size())};
		for (int sample = 0; sample < samples; ++sample) {
			use_oldest_qp(meter);
			use_other_objects(meter);
			if (domain_)
				receive_by_xrc(meter);
			// The oldest goes, since a list would have it at the far end.
			for_each_kind([&](const std::string &kind, auto &objects, auto create) {
				meter("destroy " + kind, [&] { objects.front().reset(); });
				objects.pop_front();
				objects.emplace_back();
				meter("create " + kind, [&] { objects.back() = create(); });
			});
			const ibv_gid group = group_of(qps_.back());
			meter("modify_qp to RTS", [&] { connect(qps_.back().get(), {.path = path_}); });
			meter("attach_mcast", [&] {
				check(ibv_attach_mcast(qps_.back().get(), &group, group_lid), "attach a QP");
			});
		}
	}

	void post_receives() const
	{
		for (const auto &qp : qps_)
			for (u32 count = 0; count < receives_per_qp; ++count)
				receive(qp.get(), nullptr);
	}

	void measure_flush() const
	{
		Meter meter{static_cast<u32>(qps_.size())};
		for (u32 left = qps_.size() * receives_per_qp; left != 0; --left)
			meter("poll_cq, a dead card's flush",
			      [&] { require_completion(IBV_WC_WR_FLUSH_ERR); });
		for (int sample = 0; sample < samples; ++sample)
			meter("poll_cq, a dead card's empty CQ",
			      [&] { require(!cq_.poll(), "a request was flushed twice"); });
	}

private:
	static constexpr u16 group_lid = 0xc001;

	static ibv_gid group_of(const Owned<ibv_qp> &qp)
	{
		ibv_gid group{.raw = {0xff, 0x12}};
		group.global.interface_id = qp->qp_num;
		return group;
	}

	Owned<ibv_qp> create_qp(ibv_qp_type type, ibv_cq *cq) const
	{
		ibv_qp_init_attr wanted{
			.send_cq = cq, .recv_cq = cq, .cap = {4, receives_per_qp, 1, 1, 0}, .qp_type = type};
		return own(ibv_create_qp(port_.pd.get(), &wanted), "create a QP");
	}

	template <class Action> void for_each_kind(Action action)
	{
		ibv_context *context = port_.context.get();
		ibv_pd *pd = port_.pd.get();
		action("PD", pds_, [&] { return own(ibv_alloc_pd(context), "allocate a PD"); });
		action("MR", regions_,
		       [&] { return own(ibv_reg_mr(pd, memory_.bytes.data(), 1, 0), "register memory"); });
		action("AH", ahs_,
		       [&] { return own(ibv_create_ah(pd, &path_), "create an address handle"); });
		action("CQ", cqs_,
		       [&] { return own(ibv_create_cq(context, 1, nullptr, nullptr, 0), "create a CQ"); });
		action("SRQ", srqs_, [&] { return create_srq(port_, 1, 1); });
		action("QP", qps_, [&] { return create_qp(IBV_QPT_UD, cq_.cq.get()); });
		if (domain_)
			action("XRC SRQ", xrc_srqs_,
			       [&] { return create_xrc_srq(port_, domain_.get(), cq_.cq.get(), 1); });
		if (port_.limits.device_cap_flags & IBV_DEVICE_MEM_WINDOW)
			action("MW", windows_,
			       [&] { return own(ibv_alloc_mw(pd, IBV_MW_TYPE_1), "allocate a window"); });
	}

	void receive(ibv_qp *qp, ibv_srq *srq) const
	{
		ibv_sge entry = memory_.entry(0, page_size);
		ibv_recv_wr request{.sg_list = &entry, .num_sge = 1}, *refused = nullptr;
		check(srq ? ibv_post_srq_recv(srq, &request, &refused)
			  : ibv_post_recv(qp, &request, &refused),
		      "post a receive");
	}

	static void send(ibv_qp *qp, ibv_send_wr request)
	{
		ibv_send_wr *refused = nullptr;
		check(ibv_post_send(qp, &request, &refused), "post a send");
	}

	void require_completion(ibv_wc_status status = IBV_WC_SUCCESS) const
	{
		ibv_wc completion{};
		if (ibv_poll_cq(cq_.cq.get(), 1, &completion) != 1 || completion.status != status)
			throw std::runtime_error("a completion is missing");
	}

	void arm() const { check(ibv_req_notify_cq(cq_.cq.get(), 0), "arm a CQ"); }

	void use_oldest_qp(Meter &meter)
	{
		ibv_qp *qp = qps_.front().get();
		ibv_send_wr request{.opcode = IBV_WR_SEND};
		request.wr.ud = {ahs_.front().get(), qp->qp_num, test_qkey};
		meter("post_recv", [&] { receive(qp, nullptr); });
		// An interrupt would count as the verb's, so none of these can raise one.
		meter("req_notify_cq", [&] { check(ibv_req_notify_cq(cqs_.front().get(), 0), "arm a CQ"); });
		meter("post_send", [&] { send(qp, request); });
		arm();
		require(cq_.take_event(), "a datagram did not arrive");
		meter("poll_cq", [&] { require_completion(); });

		ibv_qp_attr attributes{};
		ibv_qp_init_attr creation{};
		const ibv_gid group = group_of(qps_.front());
		meter("query_qp",
		      [&] { check(ibv_query_qp(qp, &attributes, IBV_QP_STATE, &creation), "query a QP"); });
		meter("detach_mcast", [&] { check(ibv_detach_mcast(qp, &group, group_lid), "detach a QP"); });
		meter("modify_qp to RESET", [&] { enter_state(qp, IBV_QPS_RESET); });
	}

	void use_other_objects(Meter &meter)
	{
		ibv_srq *srq = srqs_.front().get();
		ibv_srq_attr limit{};
		ibv_port_attr port{};
		ibv_device_attr device{};
		meter("post_srq_recv", [&] { receive(nullptr, srq); });
		meter("modify_srq", [&] { check(ibv_modify_srq(srq, &limit, IBV_SRQ_LIMIT), "arm an SRQ"); });
		meter("query_srq", [&] { check(ibv_query_srq(srq, &limit), "query an SRQ"); });
		meter("resize_cq", [&] { check(ibv_resize_cq(cqs_.front().get(), 3), "resize a CQ"); });
		meter("query_port",
		      [&] { check(ibv_query_port(port_.context.get(), 1, &port), "query a port"); });
		meter("query_device",
		      [&] { check(ibv_query_device(port_.context.get(), &device), "query a device"); });
		// Only ConnectX has either.
		if (domain_)
			meter("rereg_mr", [&] {
				check(ibv_rereg_mr(regions_.front().get(), IBV_REREG_MR_CHANGE_ACCESS,
						   nullptr, nullptr, 0, IBV_ACCESS_REMOTE_READ),
				      "change a region");
			});
	}

	void receive_by_xrc(Meter &meter)
	{
		const Cq sends{port_, 1};
		const auto sender = create_qp(IBV_QPT_XRC_SEND, sends.cq.get());
		Owned<ibv_qp> target;
		meter("create XRC target", [&] { target = create_xrc_target(port_, domain_.get()); });
		connect(sender.get(), {.path = path_, .peer_qp = target->qp_num});
		connect(target.get(), {.path = path_, .peer_qp = sender->qp_num});
		ibv_send_wr request{.opcode = IBV_WR_SEND};
		request.qp_type.xrc.remote_srqn = number_of(xrc_srqs_.front().get());
		receive(nullptr, xrc_srqs_.front().get());
		arm();
		send(sender.get(), request);
		require(cq_.take_event(), "a message did not arrive");
		meter("poll_cq, XRC", [&] { require_completion(); });
	}

	template <class Object> using All = std::deque<Owned<Object>>;

	const Port &port_;
	ibv_ah_attr path_ = port_.path_to(port_.address);
	Memory memory_{port_.pd.get(), page_size};
	Cq cq_;
	Owned<ibv_xrcd> domain_;
	All<ibv_pd> pds_;
	All<ibv_mr> regions_;
	All<ibv_mw> windows_;
	All<ibv_ah> ahs_;
	All<ibv_cq> cqs_;
	All<ibv_srq> srqs_, xrc_srqs_;
	All<ibv_qp> qps_;
};

Options parse(int argc, char **argv)
{
	require(argc == 4, "three arguments are needed");
	return {argv[1], static_cast<u32>(parse_number(argv[2], 255)),
		static_cast<u32>(parse_number(argv[3], 10'000))};
}

bool run(const Options &options)
{
	const Port port{options.device};
	Crowd few{port, options.objects};
	few.measure();
	Crowd many{port, 10 * options.objects};
	many.measure();

	few.post_receives();
	many.post_receives();
	require(std::system(std::format("lab-fault catastrophic card={}", options.card).c_str()) == 0,
		"cannot make the card fail");
	require(port.next_event().event_type == IBV_EVENT_DEVICE_FATAL, "the card did not fail");
	few.measure_flush();
	many.measure_flush();
	return true;
}

} // namespace
} // namespace ridge::test

int main(int argc, char **argv)
{
	using namespace ridge::test;
	return run_program(argc, argv, "usage: ridge-scaling DEVICE CARD N\n", parse, run);
}
