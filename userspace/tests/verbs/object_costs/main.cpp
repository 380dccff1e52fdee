// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What an object costs from its creation to its end, as the mean of many that exist at once. It prints
// "DEVICE|ROW|COST". Time is the thread's CPU time, which under the lab's --icount is its instructions.
#include <malloc.h>
#include <sys/mman.h>

#include "jobs/mark.hpp"
#include "lab_fault.hpp"
#include "support/memory_use.hpp"
#include "support/program.hpp"
#include "support/verbs.hpp"

namespace ridge::test {
namespace {

constexpr u32 objects = 200, contexts = 100, qps_for_slab = 4000, requests = 16;
constexpr u16 group_lid = 0xc001;
constexpr std::size_t gibibyte = 1 << 30;

struct Options {
	std::string rows;		  // Those that start with this.
	std::vector<std::string> devices; // In the order of the cards.
};

u64 slab_memory()
{
	return bytes_in("/proc/meminfo", "Slab:");
}

// The marks are for a profile.
u64 cost_of(auto work)
{
	bench::mark();
	const u64 start = cpu_time();
	work();
	const u64 cost = cpu_time() - start;
	bench::mark();
	return cost;
}

ibv_gid group_of(const Owned<ibv_qp> &qp)
{
	ibv_gid group{.raw = {0xff, 0x12}};
	group.global.interface_id = qp->qp_num;
	return group;
}

void *fill_gibibyte(int page_flag)
{
	void *memory = mmap(nullptr, gibibyte, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | page_flag, -1, 0);
	check_errno(memory != MAP_FAILED, "map memory");
	madvise(memory, gibibyte, MADV_NOHUGEPAGE);
	check_errno(madvise(memory, gibibyte, MADV_POPULATE_WRITE) == 0, "fill memory");
	return memory;
}

class Survey {
public:
	Survey(const Options &options, int card)
		: rows_(options.rows), device_(options.devices[card]), model_(card)
	{
	}

	void measure_memory()
	{
		row("a context's private memory, bytes",
		    [&] { return growth(private_memory, contexts, [&] { return open(); }); });
		row("a QP's slab memory, bytes", [&] {
			// These fill the holes that earlier objects have left in the slabs.
			std::vector<Owned<ibv_qp>> fillers(qps_for_slab / 2);
			for (auto &qp : fillers)
				qp = create_qp(IBV_QPT_RC);
			return growth(slab_memory, qps_for_slab, [&] { return create_qp(IBV_QPT_RC); });
		});
	}

	void measure_instructions()
	{
		// As on a card, the caller of every firmware command then has to sleep.
		model_.ask("late ms=1 times=all");
		const Memory memory{pd_, page_size};
		ibv_ah_attr path = port_.path_to(port_.address);
		lives("QP", objects, [&] { return create_qp(IBV_QPT_RC); });
		lives("CQ", objects, [&] { return create_cq(); });
		lives("SRQ", objects, [&] { return create_srq(port_, requests, 1); });
		lives("region", objects, [&] { return register_memory(memory.bytes.data(), page_size); });
		lives("address handle", objects,
		      [&] { return own(ibv_create_ah(pd_, &path), "create an address handle"); });
		lives("context", contexts, [&] { return open(); });
		row("group", [&] { return membership(); });
		row("1 GiB in small pages", [&] { return large_region<0>(); });
		row("1 GiB in huge pages", [&] { return large_region<MAP_HUGETLB>(); });
		model_.ask("clear");
	}

private:
	void row(const std::string &name, auto measure) const
	{
		if (name.starts_with(rows_))
			std::printf("%s|%s|%llu\n", device_.c_str(), name.c_str(), measure());
	}

	void lives(const std::string &name, u32 count, auto create) const
	{
		row(name, [&] { return mean_life(count, create); });
	}

	static u64 mean_life(u32 count, auto create)
	{
		std::vector<decltype(create())> all(count);
		return cost_of([&] {
			       for (auto &object : all)
				       object = create();
			       all.clear();
		       }) /
		       count;
	}

	static u64 growth(u64 (*memory)(), u32 count, auto create)
	{
		std::vector<decltype(create())> all(count);
		malloc_trim(0);
		const u64 before = memory();
		for (auto &object : all)
			object = create();
		return (memory() - before) / count;
	}

	u64 membership() const
	{
		std::vector<Owned<ibv_qp>> qps(objects);
		for (auto &qp : qps) {
			qp = create_qp(IBV_QPT_UD);
			enter_init(qp.get(), port_.number);
		}
		return cost_of([&] {
			       for (const auto verb : {ibv_attach_mcast, ibv_detach_mcast}) {
				       for (const auto &qp : qps) {
					       const ibv_gid group = group_of(qp);
					       check(verb(qp.get(), &group, group_lid),
						     "attach or detach a QP");
				       }
			       }
		       }) /
		       objects;
	}

	// Filling the memory takes long, so the cards share it.
	template <int page_flag> u64 large_region() const
	{
		static void *const memory = fill_gibibyte(page_flag);
		return mean_life(1, [&] { return register_memory(memory, gibibyte); });
	}

	Owned<ibv_context> open() const { return own(ibv_open_device(context_->device), "open the device"); }

	Owned<ibv_cq> create_cq() const
	{
		return own(ibv_create_cq(context_, requests, nullptr, nullptr, 0), "create a CQ");
	}

	Owned<ibv_qp> create_qp(ibv_qp_type type) const
	{
		ibv_qp_init_attr wanted{.send_cq = cq_.get(),
					.recv_cq = cq_.get(),
					.cap = {requests, requests, 1, 1},
					.qp_type = type};
		return own(ibv_create_qp(pd_, &wanted), "create a QP");
	}

	Owned<ibv_mr> register_memory(void *start, std::size_t length) const
	{
		return own(ibv_reg_mr(pd_, start, length, full_access), "register memory");
	}

	const std::string rows_, device_;
	lab::Card model_;
	const Port port_{device_};
	ibv_context *context_ = port_.context.get();
	ibv_pd *pd_ = port_.pd.get();
	const Owned<ibv_cq> cq_ = create_cq();
};

Options parse(int argc, char **argv)
{
	require(argc >= 3, "name some rows and a device");
	return {argv[1], {argv + 2, argv + argc}};
}

bool run(const Options &options)
{
	for (int card = 0; card < std::ssize(options.devices); ++card) {
		Survey survey{options, card};
		survey.measure_instructions();
		survey.measure_memory();
	}
	return true;
}

} // namespace
} // namespace ridge::test

int main(int argc, char **argv)
{
	using namespace ridge::test;
	return run_program(argc, argv,
			   "usage: ridge-object-costs ROWS DEVICE...\n       ROWS is the start of their "
			   "names, or '' for all\n",
			   parse, run);
}
