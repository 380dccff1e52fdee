// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What Ridge's module has beyond the stock ABIs: the kernel data path with its guards, dma-buf regions, and
// table sizes. The RidgePair suites need Ridge's provider too. Commands are written out, since it refuses
// some itself.
#include <cstring>
#include <fstream>
#include <numeric>

#include <fcntl.h>
#include <linux/udmabuf.h>
#include <rdma/ib_user_verbs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "loopback.hpp"
#include "ridge/abi/extension.hpp"

namespace ridge::test {
namespace {

struct File {
	explicit File(int opened) : descriptor(opened) { check_errno(opened >= 0, "open a file"); }
	File(const File &) = delete;
	~File() { close(descriptor); }

	const int descriptor;
};

// Returns 0 or an errno value.
template <class... Parts> int command(int file, u32 number, std::size_t response_size, const Parts &...parts)
{
	constexpr u16 size = sizeof(ib_uverbs_cmd_hdr) + (sizeof(parts) + ...);
	std::string message;
	const auto append = [&](const auto &part) {
		message.append(reinterpret_cast<const char *>(&part), sizeof(part));
	};
	append(ib_uverbs_cmd_hdr{number, size / 4, static_cast<u16>(response_size / 4)});
	(append(parts), ...);
	return write(file, message.data(), size) == size ? 0 : errno;
}

template <class Core, class... Parts> int ask(const Port &port, u32 number, Core core, const Parts &...parts)
{
	std::array<u64, 16> response{};
	core.response = reinterpret_cast<u64>(response.data());
	return command(port.context->cmd_fd, number, sizeof(u64), core, parts...);
}

int post_send(const Port &port, ibv_qp *qp, const ib_uverbs_send_wr &request)
{
	return ask(port, IB_USER_VERBS_CMD_POST_SEND,
		   ib_uverbs_post_send{.qp_handle = qp->handle, .wr_count = 1, .wqe_size = sizeof(request)},
		   request);
}

class Extension : public Connected {
protected:
	std::vector<int> try_every_command()
	{
		constexpr ib_uverbs_recv_wr receive{};
		const auto srq = create_srq(port, 8, 1);
		const ib_uverbs_create_ah ah{.pd_handle = port.pd->handle,
					     .attr = {.dlid = port.address.lid, .port_num = port.number}};
		return {post_send(port, client.qp.get(),
				  {.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED}),
			ask(port, IB_USER_VERBS_CMD_POST_RECV,
			    ib_uverbs_post_recv{.qp_handle = server.qp->handle,
						.wr_count = 1,
						.wqe_size = sizeof(receive)},
			    receive),
			ask(port, IB_USER_VERBS_CMD_POST_SRQ_RECV,
			    ib_uverbs_post_srq_recv{
				    .srq_handle = srq->handle, .wr_count = 1, .wqe_size = sizeof(receive)},
			    receive),
			ask(port, IB_USER_VERBS_CMD_POLL_CQ,
			    ib_uverbs_poll_cq{.cq_handle = client.cq.cq->handle, .ne = 1}),
			ask(port, IB_USER_VERBS_CMD_CREATE_AH, ah)};
	}

	// A context of its own, which nothing else has touched.
	struct Opened {
		Opened(const Port &port, const extension::Offer &offer)
			: file(open(
				  (std::string{"/dev/infiniband/"} + port.context->device->dev_name).c_str(),
				  O_RDWR)),
			  error(command(file.descriptor, IB_USER_VERBS_CMD_GET_CONTEXT, sizeof(response),
					ib_uverbs_get_context{reinterpret_cast<u64>(&response)}, offer))
		{
			if (error == 0)
				close(static_cast<int>(response.core.async_fd));
		}

		bool maps(u32 page) const
		{
			void *mapped = mmap(nullptr, page_size, PROT_WRITE, MAP_SHARED, file.descriptor,
					    page * page_size);
			return mapped != MAP_FAILED && munmap(mapped, page_size) == 0;
		}

		struct {
			struct {
				u32 async_fd, vectors;
			} core;
			extension::Answer driver;
		} response{};
		File file;
		int error;
	};

	static constexpr extension::Offer wants_relay{extension::magic, extension::version,
						      extension::feature::kernel_data_path};
};
MARK_SUITE(Extension, ridge_module);

TEST_F(Extension, NegotiatesTheLowerVersionAndKnownFeatures)
{
	const Opened newer{port, {extension::magic, extension::version + 1, 1U << 31}};
	ASSERT_EQ(newer.error, 0);
	EXPECT_EQ(newer.response.driver.acceptance.magic, extension::magic);
	EXPECT_EQ(newer.response.driver.acceptance.version, extension::version);
	EXPECT_EQ(newer.response.driver.acceptance.granted, 0);
	EXPECT_TRUE(newer.maps(0));

	const Opened silent{port, {}};
	EXPECT_EQ(silent.error, 0);
	EXPECT_EQ(silent.response.driver.acceptance.magic, 0);
	EXPECT_EQ(Opened(port, {extension::magic + 1, extension::version}).error, EOPNOTSUPP);
	EXPECT_EQ(Opened(port, {extension::magic, 0}).error, EINVAL);
	EXPECT_EQ(Opened(port, {extension::magic, extension::version, 0, 1}).error, EINVAL);
}

MARKED_TEST_F(Extension, GivesARelayedProcessNoDoorbells, connectx)
{
	const Opened relayed{port, wants_relay};
	EXPECT_EQ(relayed.response.driver.acceptance.granted, extension::feature::kernel_data_path);
	EXPECT_FALSE(relayed.maps(0));
	EXPECT_FALSE(relayed.maps(1));
}

MARKED_TEST_F(Extension, RefusesEveryOtherObject, connectx)
{
	EXPECT_EQ(try_every_command(), std::vector<int>(5, EINVAL));
	// The core does not pass this refusal on, but the CQ stays unarmed.
	command(port.context->cmd_fd, IB_USER_VERBS_CMD_REQ_NOTIFY_CQ, 0,
		ib_uverbs_req_notify_cq{server.cq.cq->handle});

	ASSERT_EQ(server.post(server.receive(1)), 0);
	ASSERT_EQ(client.post(client.request(IBV_WR_SEND, 2)), 0);
	EXPECT_TRUE(completes(client.cq, 2));
	EXPECT_FALSE(server.cq.take_event(quiet_time));
	EXPECT_TRUE(completes(server.cq, 1));
}

MARKED_TEST_F(Extension, IsNotOffered, infinihost)
{
	EXPECT_EQ(Opened(port, wants_relay).response.driver.acceptance.granted, 0);
	EXPECT_EQ(try_every_command(), std::vector<int>(5, EOPNOTSUPP));
}

TEST_F(Extension, TakesAQpsBufferOnlyWhereQueuesAreRegions)
{
	constexpr u32 feature = extension::feature::qp_buffers;
	const bool is_mthca = std::string{port.context->device->name}.starts_with("mthca");
	const Opened opened{port, {extension::magic, extension::version, feature}};
	EXPECT_EQ(opened.response.driver.acceptance.granted, is_mthca ? feature : 0);
}

struct KernelDataPath {
	KernelDataPath() { setenv("RIDGE_DATAPATH", "kernel", 1); }
	~KernelDataPath() { unsetenv("RIDGE_DATAPATH"); }
};

class Relay : KernelDataPath, public Loopback {
protected:
	static constexpr ibv_qp_cap no_inline{8, 8, 2, 2, 0};

	Relay() { join(client, server); }
	End make(ibv_qp_type type) const { return {port, type, nullptr, nullptr, no_inline}; }

	// Asks the module itself.
	int create_qp(u8 type, u32 inline_bytes) const
	{
		ib_uverbs_create_qp_resp response{};
		return command(port.context->cmd_fd, IB_USER_VERBS_CMD_CREATE_QP, sizeof(response),
			       ib_uverbs_create_qp{.response = reinterpret_cast<u64>(&response),
						   .pd_handle = port.pd->handle,
						   .send_cq_handle = client.cq.cq->handle,
						   .recv_cq_handle = client.cq.cq->handle,
						   .max_send_wr = 1,
						   .max_inline_data = inline_bytes,
						   .qp_type = type});
	}

	End client = make(IBV_QPT_RC);
	End server = make(IBV_QPT_RC);
};
MARK_SUITE(Relay, ridge_module, ridge_provider, connectx, kernel_path);

TEST_F(Relay, MovesDataWithNoDoorbellPage)
{
	std::iota(client.memory.bytes.begin(), client.memory.bytes.end(), 1);
	ASSERT_EQ(server.post(server.receive(41)), 0);
	ASSERT_EQ(client.post(client.request(IBV_WR_SEND, 42, 100)), 0);
	ASSERT_EQ(client.post(client.request(IBV_WR_RDMA_WRITE, 43, server.memory, page_size, 200)), 0);
	EXPECT_TRUE(completes(client.cq, 42) && completes(client.cq, 43));
	const ibv_wc received = server.cq.wait();
	EXPECT_EQ(std::tuple(received.wr_id, received.byte_len, received.qp_num),
		  std::tuple(41, 100, server.qp->qp_num));
	EXPECT_EQ(std::memcmp(&server.memory.bytes[0], &client.memory.bytes[0], 100), 0);
	EXPECT_EQ(std::memcmp(&server.memory.bytes[page_size], &client.memory.bytes[0], 200), 0);

	std::ifstream maps{"/proc/self/maps"};
	for (std::string line; std::getline(maps, line);)
		EXPECT_FALSE(line.find("/uverbs") != line.npos && line.find("w-s ") != line.npos) << line;
}

// A handle that was looked up twice, or a vector that was encoded twice, would give some other address.
TEST_F(Relay, TranslatesAnAddressOnce)
{
	End sender = make(IBV_QPT_UD), receiver = make(IBV_QPT_UD);
	join(sender, receiver);
	std::vector<Owned<ibv_ah>> handles;
	for (u8 level = 0; level < 4; ++level) {
		ibv_ah_attr path = port.path_to(port.address, level % 2);
		path.sl = level;
		handles.push_back(create_ah(path));
	}
	for (u8 level = 4; level-- > 0;) {
		ASSERT_EQ(receiver.post(receiver.receive(level)), 0);
		ASSERT_EQ(sender.post(datagram(sender, handles[level].get(), receiver.qp->qp_num, level)), 0);
		EXPECT_TRUE(completes(sender.cq, level));
		const ibv_wc received = receiver.cq.wait();
		EXPECT_EQ(std::tuple(received.sl, received.slid, received.src_qp,
				     (received.wc_flags & IBV_WC_GRH) != 0),
			  std::tuple(port.is_ethernet() ? 0 : level, port.address.lid, sender.qp->qp_num,
				     level % 2 == 1 || port.is_ethernet()));
	}

	ib_uverbs_send_wr stale{.opcode = IBV_WR_SEND};
	stale.wr.ud.ah = handles[0]->handle;
	handles[0].reset();
	EXPECT_NE(post_send(port, sender.qp.get(), stale), 0);
}

TEST_F(Relay, RefusesInlineDataAndOtherTransports)
{
	EXPECT_EQ(create_qp(IBV_QPT_RC, 0), 0);
	EXPECT_EQ(create_qp(IBV_QPT_RC, 8), EINVAL);
	EXPECT_EQ(create_qp(IBV_QPT_UC, 0), EOPNOTSUPP);
	EXPECT_EQ(create_qp(IBV_QPT_XRC_SEND, 0), EOPNOTSUPP);
	ASSERT_EQ(server.post(server.receive(1)), 0);
	EXPECT_EQ(post_send(port, client.qp.get(), {.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_INLINE}),
		  EINVAL);
	EXPECT_TRUE(stays_empty(server.cq));
}

TEST_F(Relay, HasNoKernelPrivileges)
{
	constexpr u32 fast_registration = 0x20;
	EXPECT_EQ(post_send(port, client.qp.get(), {.opcode = fast_registration}), EINVAL);

	// The reserved L_Key of a ConnectX-3, and of the earlier chips.
	for (const u32 key : {0x8000, 0x500}) {
		End from = make(IBV_QPT_RC), target = make(IBV_QPT_RC);
		join(from, target);
		const ibv_send_wr request = from.request(IBV_WR_RDMA_WRITE, 1, target.memory);
		from.entry = {.addr = 1 << 20, .length = page_size, .lkey = key};
		ASSERT_EQ(from.post(request), 0);
		EXPECT_TRUE(completes(from.cq, 1, IBV_WC_LOC_PROT_ERR));
		EXPECT_TRUE(is_zero(target.memory.bytes));
	}
}

TEST_F(Relay, ResizesACqWithCompletionsWaiting)
{
	for (u64 id = 0; id < 5; ++id) {
		ASSERT_EQ(server.post(server.receive(id)), 0);
		ASSERT_EQ(client.post(client.request(IBV_WR_SEND, id)), 0);
		ASSERT_TRUE(completes(client.cq, id));
	}
	EXPECT_EQ(ibv_resize_cq(server.cq.cq.get(), 3), EINVAL);
	EXPECT_EQ(ibv_resize_cq(server.cq.cq.get(), 1000), 0);
	for (u64 id = 0; id < 5; ++id)
		EXPECT_TRUE(completes(server.cq, id));
}

TEST_F(Relay, CountsItsQueuesAsLockedMemory)
{
	constexpr uid_t nobody = 65534;
	rlimit usual{};
	ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &usual), 0);
	const rlimit small{1 << 20, usual.rlim_max};
	ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &small), 0);
	ASSERT_EQ(seteuid(nobody), 0);

	// Half of the limit at most, so the later rounds show that it was given back.
	const auto create = [&](int completions) {
		return Owned<ibv_cq>{ibv_create_cq(port.context.get(), completions, nullptr, nullptr, 0)};
	};
	for (int round = 0; round < 5; ++round)
		EXPECT_TRUE(create(8191));
	EXPECT_FALSE(create(65535));
	EXPECT_EQ(errno, ENOMEM);

	EXPECT_EQ(seteuid(0), 0);
	EXPECT_EQ(setrlimit(RLIMIT_MEMLOCK, &usual), 0);
}

class DmaBuf : public Connected {
protected:
	static constexpr u32 size = 16 * page_size;
	static constexpr u64 start = 0x7000'0000;

	int share() const
	{
		check_errno(ftruncate(memory.descriptor, size) == 0, "size a memfd");
		check_errno(fcntl(memory.descriptor, F_ADD_SEALS, F_SEAL_SHRINK) == 0, "seal a memfd");
		udmabuf_create request{.memfd = static_cast<u32>(memory.descriptor), .size = size};
		return ioctl(File{open("/dev/udmabuf", O_RDWR)}.descriptor, UDMABUF_CREATE, &request);
	}

	Owned<ibv_mr> enrol(int descriptor, u64 offset, u64 length) const
	{
		return Owned<ibv_mr>{ibv_reg_dmabuf_mr(port.pd.get(), offset, length,
						       start + offset % page_size, descriptor, full_access)};
	}

	File memory{memfd_create("ridge-test", MFD_ALLOW_SEALING)};
};
MARK_SUITE(DmaBuf, ridge_module, ridge_provider, dma_buf);

TEST_F(DmaBuf, IsReachedAtItsOffsetAfterItsFileIsClosed)
{
	constexpr u32 offset = 3 * page_size + 100, length = End::memory_size;
	const auto region = enrol(File{share()}.descriptor, offset, length);
	ASSERT_TRUE(region) << std::strerror(errno);
	std::iota(client.memory.bytes.begin(), client.memory.bytes.end(), 1);

	ibv_send_wr request = client.request(IBV_WR_RDMA_WRITE, 1, length);
	request.wr.rdma = {start + offset % page_size, region->rkey};
	ASSERT_EQ(client.post(request), 0);
	EXPECT_TRUE(completes(client.cq, 1));
	std::vector<u8> expected(size), found(size);
	std::memcpy(&expected[offset], client.memory.bytes.data(), length);
	ASSERT_EQ(pread(memory.descriptor, found.data(), size, 0), size);
	EXPECT_EQ(found, expected);

	++request.wr.rdma.remote_addr;
	ASSERT_EQ(client.post(request), 0);
	EXPECT_TRUE(completes(client.cq, 1, IBV_WC_REM_ACCESS_ERR));
}

TEST_F(DmaBuf, MustLieWithinADmaBuf)
{
	const File shared{share()};
	EXPECT_TRUE(enrol(shared.descriptor, 0, size));
	EXPECT_FALSE(enrol(shared.descriptor, 0, size + 1));
	EXPECT_FALSE(enrol(shared.descriptor, size, 1));
	EXPECT_FALSE(enrol(shared.descriptor, 0, 0));
	EXPECT_FALSE(enrol(shared.descriptor, page_size, ~0ULL));
	EXPECT_FALSE(enrol(memory.descriptor, 0, size));
	EXPECT_FALSE(enrol(-1, 0, size));
}

// test_verbs.py runs each of these with the table that it needs.
class TranslationTable : public Loopback {
protected:
	static constexpr u32 piece = 4 << 20;

	// One buffer, again and again. Of two neighbouring addresses at most one allows large pages.
	u64 register_up_to(u64 bytes)
	{
		while (regions.size() * piece < bytes) {
			Owned<ibv_mr> region{ibv_reg_mr_iova(port.pd.get(), memory.bytes.data(), piece,
							     regions.size() * page_size, full_access)};
			if (!region)
				break;
			regions.push_back(std::move(region));
		}
		return regions.size() * piece;
	}

	Memory memory{port.pd.get(), piece};
	std::vector<Owned<ibv_mr>> regions;
};
MARK_SUITE(TranslationTable, ridge_module, own_boot);

TEST_F(TranslationTable, HoldsTwiceTheRamByDefault)
{
	struct sysinfo host{};
	ASSERT_EQ(sysinfo(&host), 0);
	const u64 wanted = 2 * host.totalram * host.mem_unit;
	EXPECT_GE(register_up_to(wanted), wanted) << std::strerror(errno);
}

TEST_F(TranslationTable, OfTheSmallestSizeFillsUp)
{
	constexpr u64 smallest = 32 << 20;
	const u64 registered = register_up_to(4 * smallest);
	EXPECT_EQ(errno, ENOMEM);
	EXPECT_GE(registered, smallest / 2);
	EXPECT_LE(registered, 2 * smallest);
	regions.clear();
	EXPECT_EQ(register_up_to(registered), registered);
}

} // namespace
} // namespace ridge::test
