// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ridge-command-stress: many threads keep the firmware busy at once, and each checks that every result is
// the one that it asked for.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>

#include <thread>

#include <getopt.h>
#include <infiniband/umad.h>

#include "ridge/hw/ib/address.hpp"
#include "ridge/hw/ib/mad.hpp"
#include "ridge/hw/ib/performance.hpp"
#include "ridge/hw/ib/subnet.hpp"
#include "support/program.hpp"
#include "support/verbs.hpp"

namespace ridge::test {

namespace {

using hw::ib::Mad;

constexpr const char *usage = R"(usage: ridge-command-stress [--device NAME] [--threads N] [--commands N]
  --threads N    default: 8
  --commands N   firmware commands to cause, at least; default: 20000
)";

// One thread's work. A step returns the fewest firmware commands that it can have caused.
class Job {
public:
	virtual ~Job() = default;
	virtual u32 step() = 0;
};

// SW2HW_MPT and HW2SW_MPT. A write through the new keys shows that the card took this region and no other.
class Registration : public Job {
public:
	explicit Registration(const Port &port)
		: port_(port), cq_(port, 1), memory_(port.pd.get(), 4 * page_size)
	{
		ibv_qp_init_attr attributes{.send_cq = cq_.cq.get(),
					    .recv_cq = cq_.cq.get(),
					    .cap = {1, 1, 1, 1, 0},
					    .qp_type = IBV_QPT_RC};
		qp_ = own(ibv_create_qp(port.pd.get(), &attributes), "create a QP");
		connect(qp_.get(), {.path = port.path_to(port.address), .peer_qp = qp_->qp_num});
	}

	u32 step() override
	{
		const u64 token = ++steps_;
		const u32 start = token * 67 % page_size,
			  length = 2 * sizeof(token) + token * 131 % (3 * page_size - 16);
		u8 *first = &memory_.bytes[start], *last = first + length - sizeof(token);
		auto region = own(ibv_reg_mr(port_.pd.get(), first, length, full_access), "register memory");

		std::memcpy(first, &token, sizeof(token));
		ibv_sge entry{reinterpret_cast<u64>(first), sizeof(token), region->lkey};
		ibv_send_wr write{.sg_list = &entry,
				  .num_sge = 1,
				  .opcode = IBV_WR_RDMA_WRITE,
				  .send_flags = IBV_SEND_SIGNALED};
		write.wr.rdma = {reinterpret_cast<u64>(last), region->rkey};
		ibv_send_wr *refused = nullptr;
		check(ibv_post_send(qp_.get(), &write, &refused), "post a write");
		require(cq_.wait().status == IBV_WC_SUCCESS && std::memcmp(last, &token, sizeof(token)) == 0,
			"a new region does not map its memory");
		check(ibv_dereg_mr(region.release()), "deregister memory");
		return 2;
	}

private:
	const Port &port_;
	Cq cq_;
	Memory memory_;
	Owned<ibv_qp> qp_;
	u64 steps_ = 0;
};

// MAD_IFC behind the port query; then a transition and QUERY_QP, with a Q_Key that is unique.
class Queries : public Job {
public:
	explicit Queries(const Port &port) : port_(port), cq_(port, 1)
	{
		ibv_qp_init_attr attributes{.send_cq = cq_.cq.get(),
					    .recv_cq = cq_.cq.get(),
					    .cap = {1, 1, 1, 1, 0},
					    .qp_type = IBV_QPT_UD};
		qp_ = own(ibv_create_qp(port.pd.get(), &attributes), "create a QP");
		enter_init(qp_.get(), port.number);
	}

	u32 step() override
	{
		ibv_port_attr port{};
		check(ibv_query_port(port_.context.get(), port_.number, &port), "query the port");
		require(port.lid == port_.attributes.lid && port.sm_lid == port_.attributes.sm_lid &&
				port.state == IBV_PORT_ACTIVE,
			"a port query gave another result");

		static std::atomic<u32> next_qkey{1};
		ibv_qp_attr set{.qp_state = IBV_QPS_INIT, .qkey = next_qkey++}, found{};
		ibv_qp_init_attr creation{};
		check(ibv_modify_qp(qp_.get(), &set, IBV_QP_STATE | IBV_QP_QKEY), "change a Q_Key");
		check(ibv_query_qp(qp_.get(), &found, IBV_QP_QKEY, &creation), "query a QP");
		require(found.qkey == set.qkey, "a QP query gave another result");
		return 3;
	}

private:
	const Port &port_;
	Cq cq_;
	Owned<ibv_qp> qp_;
};

// A MAD to the port's own LID. The kernel creates an address handle and posts it, receives it, asks the
// firmware with MAD_IFC, and creates another handle to post the answer.
class MadExchange : public Job {
public:
	MadExchange(const Port &port, hw::ib::ManagementClass management_class)
		: port_(port), class_(management_class),
		  file_(umad_open_port(ibv_get_device_name(port.context->device), port.number)),
		  agent_(umad_register(file_, raw(class_), Mad::current_version, 0, nullptr)),
		  buffer_(umad_size() + sizeof(Mad))
	{
		require(file_ >= 0 && agent_ >= 0, "cannot open the port for MADs");
	}
	~MadExchange() override { umad_close_port(file_); }

	u32 step() override
	{
		using namespace hw::ib;
		if (class_ == ManagementClass::subnet) {
			const Mad answer = ask(query(class_, Attribute::port_info, port_.number), smi_qp, 0);
			require(answer.get(Mad::data<PortInfo>).get(PortInfo::lid) == port_.attributes.lid,
				"PortInfo names another LID");
		} else {
			const auto wanted = PortCounters{}.set(PortCounters::port, port_.number);
			const Mad answer = ask(
				query(class_, Attribute::port_counters).set(Mad::data<PortCounters>, wanted),
				gsi_qp, gsi_qkey);
			require(answer.get(Mad::data<PortCounters>).get(PortCounters::port) == port_.number,
				"PortCounters names another port");
		}
		return 1;
	}

private:
	Mad ask(Mad question, QpNumber qp, u32 qkey)
	{
		// The kernel owns the upper half of a transaction ID.
		static std::atomic<u32> next_transaction{1};
		const u32 transaction = next_transaction++;
		const int limit = static_cast<int>(patience.count());
		std::ranges::fill(buffer_, 0);
		std::memcpy(umad_get_mad(buffer_.data()), &question.set(Mad::transaction, transaction),
			    sizeof(Mad));
		umad_set_addr(buffer_.data(), port_.attributes.lid, static_cast<int>(raw(qp)), 0,
			      static_cast<int>(qkey));
		check_errno(umad_send(file_, agent_, buffer_.data(), sizeof(Mad), limit, 0) == 0,
			    "send a MAD");

		int length = sizeof(Mad);
		check_errno(umad_recv(file_, buffer_.data(), &length, 2 * limit) == agent_, "receive a MAD");
		check(umad_status(buffer_.data()), "get an answer to a MAD");
		Mad answer;
		std::memcpy(&answer, umad_get_mad(buffer_.data()), sizeof(Mad));
		require(answer.get(Mad::method) == hw::ib::Method::get_response &&
				answer.get(Mad::status) == hw::ib::MadStatus::ok &&
				answer.get(Mad::attribute) == question.get(Mad::attribute) &&
				static_cast<u32>(answer.get(Mad::transaction)) == transaction,
			"a MAD got another's answer");
		return answer;
	}

	const Port &port_;
	const hw::ib::ManagementClass class_;
	const int file_;
	const int agent_;
	std::vector<u8> buffer_;
};

std::unique_ptr<Job> job_for(u32 thread, const Port &port)
{
	switch (thread % 8) {
	case 1:
	case 5:
		return std::make_unique<Queries>(port);
	case 2:
		return std::make_unique<MadExchange>(port, hw::ib::ManagementClass::subnet);
	case 6:
		return std::make_unique<MadExchange>(port, hw::ib::ManagementClass::performance);
	default:
		return std::make_unique<Registration>(port);
	}
}

struct Options {
	std::string device;
	u32 threads = 8;
	u64 commands = 20'000;
};

Options parse(int argc, char **argv)
{
	static const option names[] = {{"device", required_argument, nullptr, 'd'},
				       {"threads", required_argument, nullptr, 't'},
				       {"commands", required_argument, nullptr, 'c'},
				       {}};
	Options options;
	for (int name = 0; (name = getopt_long(argc, argv, "", names, nullptr)) != -1;) {
		require(name != '?', "bad option");
		if (name == 'd')
			options.device = optarg;
		else if (name == 't')
			options.threads = parse_number(optarg, 256);
		else
			options.commands = parse_number(optarg, UINT32_MAX);
	}
	require(optind == argc, "too many arguments");
	require(options.threads != 0, "there must be a thread");
	return options;
}

bool run(const Options &options)
{
	const Port port{options.device};
	std::vector<std::unique_ptr<Job>> jobs;
	jobs.reserve(options.threads);
	for (u32 thread = 0; thread < options.threads; ++thread)
		jobs.push_back(job_for(thread, port));

	std::atomic<u64> commands{0};
	std::atomic<bool> failed{false};
	std::vector<u64> steps(options.threads);
	const auto work = [&](u32 thread) {
		try {
			do {
				commands += jobs[thread]->step();
				++steps[thread];
			} while (commands < options.commands && !failed);
		} catch (const std::exception &error) {
			std::printf("FAIL thread %u: %s\n", thread, error.what());
			failed = true;
		}
	};
	std::vector<std::jthread> threads;
	threads.reserve(options.threads);
	for (u32 thread = 0; thread < options.threads; ++thread)
		threads.emplace_back(work, thread);
	threads.clear();

	std::printf("%s %llu commands; steps by thread:", failed ? "FAIL after" : "ok", commands.load());
	for (const u64 count : steps)
		std::printf(" %llu", count);
	std::printf("\n");
	return !failed;
}

} // namespace

} // namespace ridge::test

int main(int argc, char **argv)
{
	using namespace ridge::test;
	return run_program(argc, argv, usage, parse, run);
}
