// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Seeded properties of the values that a process hands the driver. The requests are made by hand, since no
// provider would send them.
#include <cstring>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx4-abi.h>
#include <rdma/mthca-abi.h>
#include <sys/mman.h>
#include <utility>

#include "faults/subject.hpp"
#include "ridge/abi/extension.hpp"

namespace ridge::test {
namespace {

constexpr unsigned rounds = 24;
// A refusal takes no more than undoing one object's creation would.
constexpr u64 most_commands = 16;

constexpr u32 queue_size = 2 * page_size;
constexpr u32 records_per_page = 512;
alignas(page_size) u8 memory[queue_size + 2 * page_size];

u64 queue()
{
	return reinterpret_cast<u64>(memory);
}

u64 record_page(u32 which)
{
	return queue() + queue_size + which * page_size;
}

// The kernel's DMA checks can count only seven mappings of one page. An InfiniHost must find each CQE its
// own.
void renew_memory()
{
	check_errno(madvise(memory, sizeof(memory), MADV_DONTNEED) == 0, "drop pages");
	std::fill_n(memory, queue_size, 0x80);
}

// Unmapped, the kernel's, and wrapping around.
std::vector<u64> bad_pages(u64 good)
{
	return {page_size, 0xffff888000000000, ~u64{page_size - 1}, good + 1, good | 1ULL << 63};
}

template <class Core, class Driver> struct Request {
	Request(u32 number, const Core &first, const Driver &second, u32 size)
		: command(number), answer_size(size), driver(second), core(first)
	{
	}

	u32 command;
	u32 answer_size;
	Driver driver;
	Core core; // last, because it ends in a flexible array
};

struct Field {
	template <class T>
	Field(const char *text, T &place, std::vector<u64> values)
		: name(text), at(&place), size(sizeof(T)), bad(std::move(values))
	{
	}

	const char *name;
	void *at;
	std::size_t size;
	std::vector<u64> bad;
};

// A context with no provider behind it.
class RawContext {
public:
	explicit RawContext(const ibv_context &like)
		: file(::open(("/dev/infiniband/" + std::string{like.device->dev_name}).c_str(), O_RDWR))
	{
		must(Request{IB_USER_VERBS_CMD_GET_CONTEXT, ib_uverbs_get_context{}, u64{}, 24});
		async_file_ = static_cast<int>(answer[0]);
		records = answer[3] / sizeof(u64);
		allocate_pd();
	}
	RawContext(const RawContext &) = delete;
	RawContext &operator=(const RawContext &) = delete;
	~RawContext()
	{
		close(async_file_);
		close(file);
	}

	// Gives 0 or an errno value.
	template <class R> int run(R request)
	{
		constexpr u16 size =
			sizeof(ib_uverbs_cmd_hdr) + sizeof(request.core) + sizeof(request.driver);
		const ib_uverbs_cmd_hdr header{request.command, size / 4,
					       static_cast<u16>(request.answer_size / 4)};
		request.core.response = reinterpret_cast<u64>(answer.data());

		std::string message;
		message.append(reinterpret_cast<const char *>(&header), sizeof(header));
		message.append(reinterpret_cast<const char *>(&request.core), sizeof(request.core));
		message.append(reinterpret_cast<const char *>(&request.driver), sizeof(request.driver));
		return write(file, message.data(), size) == size ? 0 : errno;
	}

	template <class R> void must(const R &request) { check(run(request), "run a good request"); }

	void allocate_pd()
	{
		must(Request{IB_USER_VERBS_CMD_ALLOC_PD, ib_uverbs_alloc_pd{}, u64{}, 12});
		pd = answer[0];
		pd_number = answer[1];
	}

	auto region() const
	{
		const ib_uverbs_reg_mr core{.start = queue(),
					    .length = queue_size,
					    .pd_handle = pd,
					    .access_flags = IBV_ACCESS_LOCAL_WRITE};
		return Request{IB_USER_VERBS_CMD_REG_MR, core, mthca_reg_mr{}, sizeof(ib_uverbs_reg_mr_resp)};
	}

	// InfiniHost knows a queue by a region that starts at address 0.
	u32 queue_key()
	{
		must(region());
		return answer[1];
	}

	int file;
	std::array<u32, 32> answer{};
	u32 records = 0; // in an Arbel's doorbell page
	u32 pd = 0;
	u32 pd_number = 0;

private:
	int async_file_ = -1;
};

class Fields : public Subject {
protected:
	Fields()
	{
		check(ibv_query_device(context.get(), &limits), "query the device");
		renew_memory();
		// The other context's handle is then one that this context lacks.
		for (unsigned more = 0; more < 2 * rounds; ++more)
			other.allocate_pd();
	}

	u64 edge_value()
	{
		const u64 power = 1ULL << below(64);
		return std::array{power, power - 1, power + 1, -power, below(40), u64{random()}}[below(6)];
	}

	// First each bad value alone, then several together, which must all be refused. Then values near
	// powers of two, which may be taken. A refusal is quick, and leaves nothing behind.
	template <class R> void check_properties(R &request, const std::vector<Field> &fields)
	{
		const R original = request;
		const R &good = original; // A lambda cannot capture a flexible array.
		Holdings before = holdings();
		u64 commands = card.get("commands");
		std::string changes;
		const auto set = [&](const Field &field, u64 value) {
			std::memcpy(field.at, &value, field.size);
			changes += std::string{field.name} + "=" + std::to_string(value) + " ";
		};
		const auto attempt = [&](bool is_bad) {
			const int error = own.run(request);
			const u64 earlier = std::exchange(commands, card.get("commands"));
			if (error == 0) {
				EXPECT_FALSE(is_bad) << changes;
				renew_memory();
				before = holdings();
			} else {
				EXPECT_LE(commands - earlier, most_commands) << changes;
				EXPECT_EQ(holdings(), before) << changes;
			}
			request = good;
			changes.clear();
		};

		for (const Field &field : fields) {
			for (const u64 value : field.bad) {
				set(field, value);
				attempt(true);
			}
		}
		for (unsigned round = 0; round < rounds && !HasFailure(); ++round) {
			const bool is_bad = round < rounds / 3;
			for (u64 count = 1 + below(2); count > 0; --count) {
				const Field &field = fields[below(fields.size())];
				set(field, is_bad ? field.bad[below(field.bad.size())] : edge_value());
			}
			attempt(is_bad);
		}
		EXPECT_EQ(own.run(good), 0) << "the request was bad to begin with";
	}

	static std::vector<u64> above(u64 most) { return {most + 1, 1U << 31, ~0U}; }

	// Index N would be the first record of the next context's doorbell page. Tavor has no records.
	void add_record(std::vector<Field> &fields, __u64 &page, __u32 &record) const
	{
		if (own.records == 0)
			return;
		fields.emplace_back("record page", page, bad_pages(page));
		fields.emplace_back("record index", record, above(own.records - 1));
	}

	template <class Driver> static void add_addresses(std::vector<Field> &fields, Driver &driver)
	{
		fields.emplace_back("buffer", driver.buf_addr, bad_pages(queue()));
		fields.emplace_back("record", driver.db_addr, bad_pages(record_page(0)));
	}

	template <class Driver> static auto cq_request(const Driver &driver)
	{
		return Request{IB_USER_VERBS_CMD_CREATE_CQ, ib_uverbs_create_cq{.cqe = 7, .comp_channel = -1},
			       driver, 16};
	}
	auto mlx4_cq() const { return cq_request(mlx4_ib_create_cq{queue(), record_page(0)}); }
	auto mthca_cq()
	{
		return cq_request(mthca_create_cq{own.queue_key(), own.pd_number, record_page(0),
						  record_page(1), 0, records_per_page});
	}

	template <class R> void check_cq(R &request, std::vector<Field> fields)
	{
		fields.emplace_back("cqe", request.core.cqe, above(limits.max_cqe));
		fields.emplace_back("vector", request.core.comp_vector, above(context->num_comp_vectors - 1));
		check_properties(request, fields);
	}

	template <class Driver> auto srq_request(const Driver &driver) const
	{
		return Request{IB_USER_VERBS_CMD_CREATE_SRQ,
			       ib_uverbs_create_srq{.pd_handle = own.pd, .max_wr = 7, .max_sge = 1}, driver,
			       sizeof(ib_uverbs_create_srq_resp) + 8};
	}

	template <class R> void check_srq(R &request, std::vector<Field> fields)
	{
		fields.emplace_back("pd", request.core.pd_handle, std::vector<u64>{other.pd, ~0U});
		fields.emplace_back("max_wr", request.core.max_wr, above(limits.max_srq_wr));
		fields.emplace_back("max_sge", request.core.max_sge, above(limits.max_srq_sge));
		check_properties(request, fields);
	}

	template <class Driver> auto qp_request(const Driver &driver)
	{
		is_mlx4 ? own.must(mlx4_cq()) : own.must(mthca_cq());
		const ib_uverbs_create_qp core{.pd_handle = own.pd,
					       .send_cq_handle = own.answer[0],
					       .recv_cq_handle = own.answer[0],
					       .max_send_wr = 4,
					       .max_recv_wr = 4,
					       .max_send_sge = 1,
					       .max_recv_sge = 1,
					       .qp_type = IBV_QPT_RC};
		return Request{IB_USER_VERBS_CMD_CREATE_QP, core, driver, sizeof(ib_uverbs_create_qp_resp)};
	}

	template <class R> void check_qp(R &request, std::vector<Field> fields)
	{
		fields.emplace_back("pd", request.core.pd_handle, std::vector<u64>{other.pd, ~0U});
		fields.emplace_back("type", request.core.qp_type, std::vector<u64>{0, 1, 5, 255});
		// A card may round these two up to its rings' sizes.
		fields.emplace_back("max_recv_wr", request.core.max_recv_wr,
				    above(std::bit_ceil<u32>(limits.max_qp_wr)));
		fields.emplace_back("max_recv_sge", request.core.max_recv_sge, above(2 * limits.max_sge));
		check_properties(request, fields);
	}

	Owned<ibv_context> context = open();
	const bool is_mlx4 = device_name().starts_with("mlx4");
	ibv_device_attr limits{};
	RawContext own{*context};
	RawContext other{*context};
};

TEST_F(Fields, Region)
{
	auto request = own.region();
	ib_uverbs_reg_mr &core = request.core;
	check_properties(
		request,
		{{"start", core.start, bad_pages(queue())},
		 {"length",
		  core.length,
		  {0, ~u64{0}, -queue(), -queue() + page_size, 1ULL << 32, 1ULL << 63}},
		 {"iova", core.hca_va, {1, page_size - 1}},
		 {"pd", core.pd_handle, {other.pd, ~0U}},
		 {"access", core.access_flags, {IBV_ACCESS_REMOTE_WRITE, IBV_ACCESS_ON_DEMAND, 1U << 31}}});
}

TEST_F(Fields, Cq)
{
	std::vector<Field> fields;
	if (is_mlx4) {
		auto request = mlx4_cq();
		add_addresses(fields, request.driver);
		return check_cq(request, fields);
	}
	// A record's page stays the card's until the context closes, even if its request is refused later.
	own.must(mthca_cq());
	auto request = mthca_cq();
	mthca_create_cq &driver = request.driver;
	fields = {{"pdn", driver.pdn, {other.pd_number, 0, ~0U}},
		  {"lkey", driver.lkey, {other.queue_key(), 0, ~0U}}};
	add_record(fields, driver.arm_db_page, driver.arm_db_index);
	add_record(fields, driver.set_db_page, driver.set_db_index);
	check_cq(request, fields);
}

TEST_F(Fields, Srq)
{
	std::vector<Field> fields;
	if (is_mlx4) {
		auto request = srq_request(mlx4_ib_create_srq{queue(), record_page(0)});
		add_addresses(fields, request.driver);
		return check_srq(request, fields);
	}
	auto request = srq_request(mthca_create_srq{own.queue_key(), records_per_page, record_page(1)});
	add_record(fields, request.driver.db_page, request.driver.db_index);
	check_srq(request, fields);
}

TEST_F(Fields, Qp)
{
	if (is_mlx4) {
		auto request = qp_request(mlx4_ib_create_qp{queue(), record_page(0), 6, 6});
		const u64 deepest = std::bit_width<u32>(limits.max_qp_wr);
		std::vector<Field> fields{
			{"depth", request.driver.log_sq_bb_count, {deepest + 1, 31, 32, 255}},
			{"stride", request.driver.log_sq_stride, {0, 5, 11, 31, 32, 255}}};
		add_addresses(fields, request.driver);
		return check_qp(request, fields);
	}
	auto request = qp_request(
		mthca_create_qp{own.queue_key(), 0, record_page(0), record_page(1), 1, records_per_page + 1});
	std::vector<Field> fields{{"max_send_wr", request.core.max_send_wr, above(limits.max_qp_wr)},
				  {"max_send_sge", request.core.max_send_sge, above(2 * limits.max_sge)},
				  {"max_inline_data", request.core.max_inline_data, above(page_size)}};
	add_record(fields, request.driver.sq_db_page, request.driver.sq_db_index);
	add_record(fields, request.driver.rq_db_page, request.driver.rq_db_index);
	check_qp(request, fields);
}

MARKED_TEST_F(Fields, QpBuffer, infinihost)
{
	struct WithBuffer {
		mthca_create_qp stock;
		extension::QpBuffer buffer;
	};
	auto request = qp_request(
		WithBuffer{{0, 0, record_page(0), record_page(1), 1, records_per_page + 1}, {queue()}});
	std::vector<Field> fields{{"buffer", request.driver.buffer.address, bad_pages(queue())}};
	// This is refused after the buffer has become a region.
	add_record(fields, request.driver.stock.rq_db_page, request.driver.stock.rq_db_index);
	check_qp(request, fields);
}

// A process has one doorbell page. No offset reaches another context's, which lie next to it.
MARKED_TEST_F(Fields, Mappings, quick)
{
	const auto maps = [this](u64 first, u64 pages, int access) {
		void *mapped = mmap(nullptr, pages * page_size, access, MAP_SHARED, own.file,
				    static_cast<off_t>(first * page_size));
		return mapped != MAP_FAILED && munmap(mapped, pages * page_size) == 0;
	};
	constexpr u64 clock_page = 3;
	EXPECT_TRUE(maps(0, 1, PROT_WRITE));
	for (u64 round = 0; round < 4 * rounds; ++round) {
		const u64 first =
			round <= extension::liveness_page_offset ? round : edge_value() % (1ULL << 51);
		EXPECT_FALSE(maps(first, 2 + below(3), PROT_WRITE)) << first;
		EXPECT_TRUE(first <= is_mlx4 || !maps(first, 1, PROT_WRITE)) << first;
		EXPECT_TRUE(first <= is_mlx4 || (is_mlx4 && first == clock_page) ||
			    !maps(first, 1, PROT_READ))
			<< first;
	}
}

} // namespace
} // namespace ridge::test
