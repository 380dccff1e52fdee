// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The ends of things: of free memory, of the card's tables, and of what a process may reach.
#include <algorithm>

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "faults/subject.hpp"

namespace ridge::test {
namespace {

constexpr u32 huge_page_size = 2 << 20;
constexpr u32 large_region_size = huge_page_size / 2;

u8 *huge_page()
{
	check(write_file("/proc/sys/vm/nr_hugepages", "4"), "reserve huge pages");
	void *page = mmap(nullptr, huge_page_size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);
	check_errno(page != MAP_FAILED, "map a huge page");
	return static_cast<u8 *>(page);
}

// Closing the context takes whatever a test has made.
class Limits : public Subject {
protected:
	ibv_qp *create_qp(u32 depth = 1) const
	{
		ibv_qp_init_attr init{
			.send_cq = cq, .recv_cq = cq, .cap = {depth, depth, 1, 1}, .qp_type = IBV_QPT_UD};
		return ibv_create_qp(pd, &init);
	}

	// One huge page is cheap to pin over and over. The card's address is a page off, which rules out
	// large pages, and the start moves, because the kernel's DMA checks count only seven mappings from
	// one place.
	ibv_mr *register_region(u32 count, u32 size) const
	{
		static u8 *const memory = huge_page();
		const u32 offset = count * page_size % (huge_page_size - size + page_size);
		return ibv_reg_mr_iova(pd, memory + offset, size, offset + page_size, full_access);
	}

	void reopen()
	{
		context.reset();
		context = open();
		pd = own(ibv_alloc_pd(context.get()), "allocate a PD").release();
		cq = own(ibv_create_cq(context.get(), 1, nullptr, nullptr, 0), "create a CQ").release();
	}

	void SetUp() override { reopen(); }

	void expect_to_fill(const std::string &table, const std::function<bool(u32 count)> &create)
	{
		constexpr u32 most = 5000;
		const Holdings before = holdings();
		const KernelLog log;
		u32 count = 0;
		while (count < most && create(count))
			++count;
		EXPECT_EQ(errno, ENOMEM) << table << " after " << count;
		EXPECT_GT(count, 0U) << table;
		EXPECT_NE(log.take().find(table), std::string::npos) << table;
		reopen();
		EXPECT_EQ(holdings(), before) << table;
	}

	Owned<ibv_context> context;
	ibv_pd *pd = nullptr;
	ibv_cq *cq = nullptr;
};

MARKED_TEST_F(Limits, AFullTableIsNamed, small_tables)
{
	expect_to_fill("CQ table", [&](u32) { return ibv_create_cq(context.get(), 1, nullptr, nullptr, 0); });
	expect_to_fill("QP table", [&](u32) { return create_qp(); });
	expect_to_fill("SRQ table", [&](u32) {
		ibv_srq_init_attr init{.attr = {.max_wr = 1, .max_sge = 1}};
		return ibv_create_srq(pd, &init);
	});
	expect_to_fill("memory region table", [&](u32 count) { return register_region(count, page_size); });
	expect_to_fill("translation table",
		       [&](u32 count) { return register_region(count, large_region_size); });

	ibv_qp *member = nullptr;
	expect_to_fill("multicast table", [&](u32 count) {
		member = member ? member : create_qp();
		const ibv_gid group{.raw = {0xff, 0x12, static_cast<u8>(count >> 8), static_cast<u8>(count)}};
		return (errno = ibv_attach_mcast(member, &group, 0xc001)) == 0;
	});
}

MARKED_TEST_F(Limits, TwiceTheRamCanBeRegistered, full_size)
{
	const u64 megabytes = u64{page_size} * get_phys_pages() / large_region_size;
	for (u32 count = 0; count < 2 * megabytes; ++count)
		ASSERT_TRUE(register_region(count, large_region_size)) << "after " << count << " MiB";
	std::printf("registered twice %llu MiB\n", megabytes);
}

// Needs 3 GiB of memory.
MARKED_TEST_F(Limits, EveryReportedQpCanBeCreated, own_boot)
{
	ibv_device_attr limits{};
	check(ibv_query_device(context.get(), &limits), "query the device");
	const u64 kernel_qps = card.get("qps");
	// Each queue of an InfiniHost takes a region, and a mem-free one has records for 15,000 QPs in a
	// context.
	const u64 wanted = std::min<u64>(limits.max_qp - kernel_qps, limits.max_mr - card.get("mpts") - 100);
	std::vector<Owned<ibv_context>> full;
	for (u64 count = 1; count <= wanted; ++count) {
		ASSERT_TRUE(create_qp()) << "QP " << count << " of " << wanted << ": errno " << errno;
		if (count % 15'000 == 0) {
			full.push_back(std::move(context));
			reopen();
		}
	}
}

// Needs --icount. Each region that stays leaves a hole too small for the one that is measured.
MARKED_TEST_F(Limits, HolesDoNotSlowARegistration, own_boot)
{
	constexpr u32 few = 300;
	std::vector<ibv_mr *> between;
	const auto cost_with = [&](u32 holes) {
		for (u32 count = 0; count < holes; ++count) {
			between.push_back(register_region(count, page_size));
			check_errno(register_region(count, page_size), "register a region");
		}
		for (; !between.empty(); between.pop_back())
			check(ibv_dereg_mr(between.back()), "make a hole");
		// Else it is chance whether the thread sleeps through a command, or pays for its interrupt.
		card.ask("late ms=1 times=all");
		std::array<std::clock_t, 21> costs{};
		for (std::clock_t &cost : costs) {
			const std::clock_t start = std::clock();
			own(register_region(0, 16 * page_size), "register a region");
			cost = std::clock() - start;
		}
		card.ask("clear");
		// Not the least: on a busy host the answer now and then comes before the sleep even so.
		std::ranges::sort(costs);
		const std::clock_t median = costs[costs.size() / 2];
		std::printf("%ld us among %u holes\n", median, holes);
		return median;
	};
	const std::clock_t with_few = cost_with(few);
	EXPECT_LT(cost_with(10 * few), with_few * 1.1);
}

// Every request of this process for more than a page fails, as on a host that has run for months.
MARKED_TEST_F(Limits, SinglePagesAreEnough, single_pages)
{
	constexpr u64 most_refusals = 1 << 30;
	const auto set = [](const std::string &knob, const std::string &value) {
		check(write_file("/sys/kernel/debug/fail_page_alloc/" + knob, value),
		      "set up fault injection");
	};
	prepare_failures();
	count_only_calls_from(0, ~u64{0});
	set("min-order", "1");
	set("task-filter", "1");
	set("times", std::to_string(most_refusals));
	set("probability", "100");

	// Under KASAN a path takes two pages, so no file can be opened in between.
	const int chosen = ::open("/proc/self/make-it-fail", O_WRONLY);
	const int consumer = ::open("/proc/ridge-consumer", O_WRONLY);
	const std::string request = "large_queues " + device_name();
	check_errno(write(chosen, "1", 1) == 1, "choose this process");
	u32 qps = 0;
	for (ibv_qp *qp; qps < 2000 && (qp = create_qp()); ++qps)
		enter_init(qp, 1);
	const int error = write(consumer, request.data(), request.size()) < 0 ? errno : 0;
	check_errno(write(chosen, "0", 1) == 1, "spare this process");
	close(chosen);
	close(consumer);

	const u64 refusals = most_refusals - number_after("", "/sys/kernel/debug/fail_page_alloc/times");
	set("probability", "0");
	set("min-order", "0");

	EXPECT_EQ(qps, 2000U);
	EXPECT_EQ(error, 0) << "the kernel's queues";
	EXPECT_GT(refusals, 0U) << "nothing asked for more than a page";
}

// A completion names its WQE in 16 bits. The larger boundaries are in the unit tests.
MARKED_TEST_F(Limits, QueueCountersPassSixteenBits, full_size)
{
	constexpr u32 batch = 100, total = (1 << 16) + 5 * batch;
	const Port port{device_name()};
	const Cq sent{port, batch}, received{port, batch};
	ibv_qp_init_attr init{.send_cq = sent.cq.get(),
			      .recv_cq = received.cq.get(),
			      .cap = {batch, batch, 1, 1},
			      .qp_type = IBV_QPT_RC,
			      .sq_sig_all = 1};
	const auto qp = own(ibv_create_qp(port.pd.get(), &init), "create a QP");
	connect(qp.get(), {.path = port.path_to(port.address), .peer_qp = qp->qp_num});

	for (u32 first = 0; first < total; first += batch) {
		std::array<ibv_recv_wr, batch> receives{};
		std::array<ibv_send_wr, batch> sends{};
		for (u32 index = 0; index < batch; ++index) {
			const bool is_last = index + 1 == batch;
			receives[index] = {first + index, is_last ? nullptr : &receives[index + 1]};
			sends[index] = {.wr_id = first + index,
					.next = is_last ? nullptr : &sends[index + 1],
					.opcode = IBV_WR_SEND_WITH_IMM,
					.imm_data = first + index};
		}
		ibv_recv_wr *refused_receive = nullptr;
		ibv_send_wr *refused_send = nullptr;
		check(ibv_post_recv(qp.get(), receives.data(), &refused_receive), "post receives");
		check(ibv_post_send(qp.get(), sends.data(), &refused_send), "post sends");
		for (u32 id = first; id < first + batch; ++id) {
			const ibv_wc send = sent.wait(), receive = received.wait();
			ASSERT_TRUE(send.status == IBV_WC_SUCCESS && send.wr_id == id) << id;
			ASSERT_TRUE(receive.status == IBV_WC_SUCCESS && receive.wr_id == id) << id;
			ASSERT_EQ(receive.imm_data, id);
		}
	}
}

// Keys are guessed from the process's own, and tried on both sides of an RDMA read.
MARKED_TEST_F(Limits, AProcessReachesOnlyWhatItRegistered, full_size)
{
	constexpr u64 physical_address = 1 << 20;
	constexpr uid_t nobody = 65534;
	const Port victim{device_name()};
	const Memory secret{victim.pd.get(), page_size};
	std::ranges::fill(secret.bytes, 0x5e);

	check_errno(chmod(("/dev/infiniband/" + std::string{context->device->dev_name}).c_str(), 0666) == 0 &&
			    seteuid(nobody) == 0,
		    "give up root");
	const std::shared_ptr<void> back_to_root{nullptr, [](void *) { EXPECT_EQ(seteuid(0), 0); }};
	const Port port{device_name()};
	const Memory mine{port.pd.get(), page_size};
	const Cq completions{port, 4};
	ibv_qp_init_attr init{.send_cq = completions.cq.get(),
			      .recv_cq = completions.cq.get(),
			      .cap = {1, 1, 1, 1},
			      .qp_type = IBV_QPT_RC,
			      .sq_sig_all = 1};
	const auto qp = own(ibv_create_qp(port.pd.get(), &init), "create a QP");

	const auto works = [&](ibv_sge local, ibv_sge remote) {
		enter_state(qp.get(), IBV_QPS_RESET);
		connect(qp.get(), {.path = port.path_to(port.address), .peer_qp = qp->qp_num});
		ibv_send_wr read{.sg_list = &local,
				 .num_sge = 1,
				 .opcode = IBV_WR_RDMA_READ,
				 .wr = {.rdma = {remote.addr, remote.lkey}}};
		ibv_send_wr *refused = nullptr;
		check(ibv_post_send(qp.get(), &read, &refused), "post a read");
		return completions.wait().status == IBV_WC_SUCCESS;
	};
	ASSERT_TRUE(works(mine.entry(0, 8), mine.entry(8, 8)));

	// The first are the reserved L_Keys of the two ConnectX models. The kernel's regions precede these
	// two.
	std::vector<ibv_sge> targets{{physical_address, 8, 0x8000},
				     {physical_address, 8, 0x500},
				     secret.entry(0, 8),
				     mine.entry(0, 8),
				     mine.entry(page_size - 4, 8)};
	targets[3].addr = secret.address();
	for (u32 back = 1; back <= 24; ++back)
		for (const u32 step : {1, 1 << 8})
			targets.push_back({physical_address, 8, mine.region->lkey - back * step});
	for (const ibv_sge &target : targets) {
		EXPECT_FALSE(works(mine.entry(0, 8), target)) << std::hex << "R_Key " << target.lkey;
		EXPECT_FALSE(works(target, mine.entry(0, 8))) << std::hex << "L_Key " << target.lkey;
	}
	EXPECT_EQ(std::ranges::count(mine.bytes, 0), page_size);
	EXPECT_EQ(std::ranges::count(secret.bytes, 0x5e), page_size);
}

} // namespace
} // namespace ridge::test
