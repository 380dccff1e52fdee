// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Does the work of the control path on every card, and prints the model's counts after each part.
#include <algorithm>

#include <sys/mman.h>

#include "lab_fault.hpp"
#include "support/program.hpp"
#include "support/verbs.hpp"

namespace ridge::test {

namespace {

constexpr std::size_t gibibyte = 1 << 30;

struct Options {
	std::vector<std::string> devices; // in the order of the cards
	std::vector<u32> qp_counts;
};

class Subject {
public:
	Subject(int card, const std::string &name) : card_(card), model_(card)
	{
		report("");
		context_ = open_device(name);
		pd_ = own(ibv_alloc_pd(context_.get()), "allocate a PD");
		report("open a device");
	}

	void connect_qps(u32 count)
	{
		const std::string objects = std::to_string(count) + " QPs";
		const auto cq = own(ibv_create_cq(context_.get(), 16, nullptr, nullptr, 0), "create a CQ");
		std::vector<Owned<ibv_qp>> qps(count);
		report("");
		for (auto &qp : qps) {
			ibv_qp_init_attr wanted{.send_cq = cq.get(),
						.recv_cq = cq.get(),
						.cap = {4, 4, 1, 1},
						.qp_type = IBV_QPT_RC};
			qp = own(ibv_create_qp(pd_.get(), &wanted), "create a QP");
			connect(qp.get(), {.path = {.dlid = 1, .port_num = 1}, .peer_qp = qp->qp_num});
		}
		report("connect " + objects);
		qps.clear();
		report("destroy " + objects);
	}

	void register_memory(void *memory, const std::string &what)
	{
		report("");
		auto region = own(ibv_reg_mr(pd_.get(), memory, gibibyte, full_access), "register memory");
		report("register " + what);
		region.reset();
		report("deregister " + what);
	}

private:
	void report(const std::string &part)
	{
		std::printf("%d|%s|%s\n", card_, part.c_str(), model_.ask("state").c_str());
	}

	int card_;
	lab::Card model_;
	Owned<ibv_context> context_;
	Owned<ibv_pd> pd_;
};

void register_on_each(std::vector<std::unique_ptr<Subject>> &subjects, int page_flag, const std::string &what)
{
	void *memory = mmap(nullptr, gibibyte, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | page_flag, -1, 0);
	check_errno(memory != MAP_FAILED, "map memory");
	madvise(memory, gibibyte, MADV_NOHUGEPAGE);
	for (const auto &subject : subjects)
		subject->register_memory(memory, what);
	munmap(memory, gibibyte);
}

Options parse(int argc, char **argv)
{
	Options options;
	for (const char *word : std::span(argv + 1, argc - 1))
		if (std::isdigit(word[0]))
			options.qp_counts.push_back(parse_number(word, 1 << 16));
		else
			options.devices.emplace_back(word);
	require(!options.devices.empty(), "name a device");
	return options;
}

bool run(const Options &options)
{
	std::vector<std::unique_ptr<Subject>> subjects;
	subjects.reserve(options.devices.size());
	for (const std::string &name : options.devices)
		subjects.push_back(std::make_unique<Subject>(subjects.size(), name));
	register_on_each(subjects, 0, "1 GiB in small pages");
	register_on_each(subjects, MAP_HUGETLB, "1 GiB in huge pages");
	for (const u32 count : options.qp_counts)
		for (const auto &subject : subjects)
			subject->connect_qps(count);
	return true;
}

} // namespace

} // namespace ridge::test

int main(int argc, char **argv)
{
	using namespace ridge::test;
	return run_program(argc, argv, "usage: ridge-control-path DEVICE... QP_COUNT...\n", parse, run);
}
