// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Bad values in the driver's part of a uverbs request, which no provider would send.
#include <fstream>
#include <functional>

#include <rdma/ib_user_verbs.h>
#include <rdma/mlx4-abi.h>
#include <rdma/mthca-abi.h>
#include <sys/mman.h>
#include <unistd.h>

#include "loopback.hpp"

namespace ridge::test {
namespace {

u64 pinned_kilobytes()
{
	std::ifstream status{"/proc/self/status"};
	u64 kilobytes = 0;
	for (std::string word; status >> word;)
		if (word == "VmPin:" && status >> kilobytes)
			return kilobytes;
	throw std::runtime_error("cannot read VmPin");
}

// Every case changes one value of a request that the module accepts.
template <class Driver> struct Case {
	const char *name;
	std::function<void(Driver &)> spoil;
};

template <class Driver> using Cases = std::vector<Case<Driver>>;

const u32 host_page = getpagesize();
const u64 unmapped_address = host_page;
constexpr u64 kernel_address = 0xffff888000000000;
const u64 last_page_address = ~u64{host_page - 1};

class Refusal : public Loopback {
public:
	// Returns 0 or an errno value. What it creates goes when the device is closed.
	template <class Core, class Driver>
	int command(u32 number, Core core, const Driver &driver, u32 response_size)
	{
		std::array<u32, 32> response{};
		core.response = reinterpret_cast<u64>(response.data());
		const u16 size = sizeof(ib_uverbs_cmd_hdr) + sizeof(core) + sizeof(driver);
		const ib_uverbs_cmd_hdr header{number, static_cast<u16>(size / 4),
					       static_cast<u16>(response_size / 4)};

		std::string message;
		message.append(reinterpret_cast<const char *>(&header), sizeof(header));
		message.append(reinterpret_cast<const char *>(&core), sizeof(core));
		message.append(reinterpret_cast<const char *>(&driver), sizeof(driver));
		return write(port.context->cmd_fd, message.data(), size) == size ? 0 : errno;
	}

	// The ABIs' responses to each command have the same size.
	template <class Driver> int create_cq(const Driver &driver)
	{
		return command(IB_USER_VERBS_CMD_CREATE_CQ, ib_uverbs_create_cq{.cqe = 7, .comp_channel = -1},
			       driver, sizeof(ib_uverbs_create_cq_resp) + sizeof(mlx4_ib_create_cq_resp));
	}

	template <class Driver> int create_srq(const Driver &driver)
	{
		const ib_uverbs_create_srq core{.pd_handle = port.pd->handle, .max_wr = 7, .max_sge = 1};
		return command(IB_USER_VERBS_CMD_CREATE_SRQ, core, driver,
			       sizeof(ib_uverbs_create_srq_resp) + sizeof(mlx4_ib_create_srq_resp));
	}

	template <class Driver> int create_qp(const Driver &driver)
	{
		const ib_uverbs_create_qp core{.pd_handle = port.pd->handle,
					       .send_cq_handle = cq.cq->handle,
					       .recv_cq_handle = cq.cq->handle,
					       .max_send_wr = 4,
					       .max_recv_wr = 4,
					       .max_send_sge = 1,
					       .max_recv_sge = 1,
					       .qp_type = IBV_QPT_RC};
		return command(IB_USER_VERBS_CMD_CREATE_QP, core, driver, sizeof(ib_uverbs_create_qp_resp));
	}

	template <class Driver>
	void expect_refusals(int (Refusal::*create)(const Driver &), const Driver &good,
			     const Cases<Driver> &cases)
	{
		// A mem-free card keeps a good page of records until the device is closed, as under ib_mthca.
		const u64 pinned = pinned_kilobytes(), kept = has_indexed_records() ? host_page / 1024 : 0;
		for (const auto &[name, spoil] : cases) {
			Driver bad = good;
			spoil(bad);
			const int error = (this->*create)(bad);
			EXPECT_TRUE(error == EINVAL || error == EFAULT) << name << " gives errno " << error;
			EXPECT_LE(pinned_kilobytes() - pinned, kept) << name;
		}
		EXPECT_EQ((this->*create)(good), 0) << "the request was bad to begin with";
	}

	template <class Driver> static Cases<Driver> bad_addresses()
	{
		return {{"no buffer", [](Driver &request) { request.buf_addr = 0; }},
			{"an unmapped buffer", [](Driver &request) { request.buf_addr = unmapped_address; }},
			{"a buffer in the kernel",
			 [](Driver &request) { request.buf_addr = kernel_address; }},
			{"a buffer that wraps",
			 [](Driver &request) { request.buf_addr = last_page_address; }},
			{"a misaligned buffer", [](Driver &request) { request.buf_addr += 1; }},
			{"an unmapped record", [](Driver &request) { request.db_addr = unmapped_address; }},
			{"a record in the kernel", [](Driver &request) { request.db_addr = kernel_address; }},
			{"a record across two pages",
			 [](Driver &request) { request.db_addr += host_page - 2; }}};
	}

	// Tavor has no doorbell records, and so ignores these fields.
	template <class Driver> Cases<Driver> bad_records(__u64 Driver::*page, __u32 Driver::*index) const
	{
		if (!has_indexed_records())
			return {};
		return {{"record index -1", [=](Driver &request) { request.*index = ~0U; }},
			{"a record index far out", [=](Driver &request) { request.*index = 1U << 24; }},
			{"an unmapped record page",
			 [=](Driver &request) { request.*page = unmapped_address; }},
			{"a record page in the kernel",
			 [=](Driver &request) { request.*page = kernel_address; }},
			{"a misaligned record page", [=](Driver &request) { request.*page += 8; }}};
	}

	// The number that the card knows the PD by, which libibverbs keeps to itself.
	u32 allocate_raw_pd()
	{
		struct {
			u32 handle;
			mthca_alloc_pd_resp driver;
		} response{};
		const struct {
			ib_uverbs_cmd_hdr header;
			u64 response;
		} request{{IB_USER_VERBS_CMD_ALLOC_PD, 4, sizeof(response) / 4},
			  reinterpret_cast<u64>(&response)};
		check_errno(write(port.context->cmd_fd, &request, sizeof(request)) == sizeof(request),
			    "allocate a PD");
		raw_pd = {.context = port.context.get(), .handle = response.handle};
		return response.driver.pdn;
	}

	bool is_mlx4() const
	{
		return std::string_view{ibv_get_device_name(port.context->device)}.starts_with("mlx4");
	}

	bool has_indexed_records() const
	{
		const u32 part = port.limits.vendor_part_id;
		return !is_mlx4() && part != 0x5a44 && part != 0x6278;
	}

	// InfiniHost knows a queue by a region that starts at address 0.
	u32 register_queue(ibv_pd *pd)
	{
		ibv_mr *region =
			ibv_reg_mr_iova(pd, memory.bytes.data(), queue_size, 0, IBV_ACCESS_LOCAL_WRITE);
		return regions.emplace_back(own(region, "register a queue"))->lkey;
	}

	u64 queue() const { return memory.address(); }
	u64 record_page(u32 which) const { return memory.address(queue_size + which * host_page); }

	const u32 queue_size = 2 * host_page;
	// In record pages that the provider has not used.
	static constexpr u32 low_index = 2 * 512, high_index = 3 * 512;

	Cq cq{port, 1};
	Memory memory{port.pd.get(), queue_size + 2 * host_page};
	ibv_pd raw_pd{};
	std::vector<Owned<ibv_mr>> regions;
};
MARK_SUITE(Refusal, ridge_module);

TEST_F(Refusal, Cq)
{
	if (is_mlx4())
		return expect_refusals(&Refusal::create_cq<mlx4_ib_create_cq>, {queue(), record_page(0)},
				       bad_addresses<mlx4_ib_create_cq>());

	// The card must find each entry its own.
	for (u32 entry = 1; entry <= 8; ++entry)
		memory.bytes[32 * entry - 1] = 0x80;
	using Request = mthca_create_cq;
	const u32 pd = allocate_raw_pd();
	Cases<Request> cases = bad_records(&Request::set_db_page, &Request::set_db_index);
	std::ranges::copy(bad_records(&Request::arm_db_page, &Request::arm_db_index),
			  std::back_inserter(cases));
	cases.push_back({"a PD of somebody else", [](Request &request) { request.pdn += 100; }});
	expect_refusals(&Refusal::create_cq<Request>,
			{register_queue(&raw_pd), pd, record_page(0), record_page(1), low_index, high_index},
			cases);
}

TEST_F(Refusal, Srq)
{
	if (is_mlx4())
		return expect_refusals(&Refusal::create_srq<mlx4_ib_create_srq>, {queue(), record_page(0)},
				       bad_addresses<mlx4_ib_create_srq>());

	using Request = mthca_create_srq;
	expect_refusals(&Refusal::create_srq<Request>,
			{register_queue(port.pd.get()), high_index, record_page(0)},
			bad_records(&Request::db_page, &Request::db_index));
}

TEST_F(Refusal, Qp)
{
	if (!is_mlx4()) {
		using Request = mthca_create_qp;
		Cases<Request> cases = bad_records(&Request::sq_db_page, &Request::sq_db_index);
		std::ranges::copy(bad_records(&Request::rq_db_page, &Request::rq_db_index),
				  std::back_inserter(cases));
		return expect_refusals(&Refusal::create_qp<Request>,
				       {register_queue(port.pd.get()), 0, record_page(0), record_page(1),
					low_index, high_index},
				       cases);
	}

	using Request = mlx4_ib_create_qp;
	Cases<Request> cases = bad_addresses<Request>();
	for (const u8 shift : {15, 31, 32, 255})
		cases.push_back({"too deep a send queue",
				 [=](Request &request) { request.log_sq_bb_count = shift; }});
	for (const u8 shift : {0, 5, 11, 31, 32, 255})
		cases.push_back(
			{"a bad send stride", [=](Request &request) { request.log_sq_stride = shift; }});
	expect_refusals(&Refusal::create_qp<Request>, {queue(), record_page(0), 6, 6}, cases);
}

TEST_F(Refusal, Region)
{
	const u64 pinned = pinned_kilobytes();
	const std::array<std::array<u64, 2>, 5> ranges{{{queue(), 0},
							{queue(), ~u64{0}},
							{unmapped_address, host_page},
							{kernel_address, host_page},
							{last_page_address, 2 * host_page}}};
	for (const auto &[start, length] : ranges) {
		const ib_uverbs_reg_mr core{.start = start,
					    .length = length,
					    .hca_va = start,
					    .pd_handle = port.pd->handle,
					    .access_flags = full_access};
		const int error = command(IB_USER_VERBS_CMD_REG_MR, core, mthca_reg_mr{},
					  sizeof(ib_uverbs_reg_mr_resp));
		EXPECT_TRUE(error == EINVAL || error == EFAULT)
			<< std::hex << start << "+" << length << " gives errno " << error;
		EXPECT_EQ(pinned_kilobytes(), pinned);
	}
}

TEST_F(Refusal, Mapping)
{
	const auto refusal = [this](u64 first_page, u64 pages) {
		void *mapped = mmap(nullptr, pages * host_page, PROT_WRITE, MAP_SHARED, port.context->cmd_fd,
				    static_cast<off_t>(first_page * host_page));
		return mapped == MAP_FAILED ? errno : munmap(mapped, pages * host_page);
	};
	EXPECT_EQ(refusal(0, 1), 0);
	EXPECT_EQ(refusal(0, 2), EINVAL);
	EXPECT_EQ(refusal(1, 2), EINVAL);
	for (const u64 page : {2ULL, 4ULL, 1ULL << 20, 1ULL << 32, 1ULL << 40})
		EXPECT_EQ(refusal(page, 1), EINVAL) << "page " << page;
}

} // namespace
} // namespace ridge::test
