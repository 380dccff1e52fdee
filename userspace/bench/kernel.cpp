// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A stub kernel under the real libibverbs, made by replacing some functions of the C library. The uverbs node
// is /dev/zero, which refuses ioctls, so commands come by write(). SYSFS_PATH must describe the device.
#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <vector>

#include <fcntl.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx4-abi.h>
#include <rdma/mthca-abi.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "card.hpp"

namespace ridge::bench {
namespace {

constexpr u32 first_qp = 0x400, record_page = 4096;

int device_fd = -1;
std::vector<u8 *> regions; // by key

const char *redirect(const char *path)
{
	return std::strcmp(path, "/dev/infiniband/uverbs0") == 0 ? "/dev/zero" : path;
}

// The driver's part follows the core's.
template <class Driver, class Core> Driver &behind(Core &core)
{
	return *reinterpret_cast<Driver *>(&core + 1);
}

u8 *pointer(u64 address)
{
	return reinterpret_cast<u8 *>(address);
}

const u8 *arbel_record(u64 page, u32 index)
{
	return pointer(page + index * sizeof(u64) % record_page);
}

void get_context(ib_uverbs_get_context &, ib_uverbs_get_context_resp &answer)
{
	constexpr u32 qp_table_size = 1 << 16;
	answer = {static_cast<u32>(syscall(SYS_openat, AT_FDCWD, "/dev/null", 0)), 1};
	if (card.family == Family::connectx)
		behind<mlx4_ib_alloc_ucontext_resp>(answer) = {MLX4_USER_DEV_CAP_LARGE_CQE, qp_table_size,
							       Card::blueflame_size, 8, 64};
	else
		behind<mthca_alloc_ucontext_resp>(answer) = {qp_table_size, 1 << 18};
}

void query_device(ib_uverbs_query_device &, ib_uverbs_query_device_resp &answer)
{
	answer.max_qp_wr = 16351;
	answer.max_sge = 27;
	answer.phys_port_cnt = 1;
	answer.device_cap_flags = card.is_ethernet ? u32{IBV_DEVICE_RAW_IP_CSUM} : 0;
}

void query_port(ib_uverbs_query_port &, ib_uverbs_query_port_resp &answer)
{
	if (card.is_ethernet)
		answer = {.port_cap_flags = IBV_PORT_IP_BASED_GIDS,
			  .gid_tbl_len = 1,
			  .link_layer = IBV_LINK_LAYER_ETHERNET};
}

void register_memory(ib_uverbs_reg_mr &request, ib_uverbs_reg_mr_resp &answer)
{
	answer.lkey = regions.size();
	regions.push_back(pointer(request.start));
}

void create_cq(ib_uverbs_create_cq &request, ib_uverbs_create_cq_resp &answer)
{
	answer = {.cq_handle = static_cast<u32>(card.cqs.size()), .cqe = request.cqe};
	Ring &cq = card.cqs.emplace_back();
	cq.depth = request.cqe + 1;
	if (card.family != Family::connectx) {
		cq.buffer = regions[behind<mthca_create_cq>(request).lkey];
		cq.stride = 32;
		return;
	}
	cq.buffer = pointer(behind<mlx4_ib_create_cq>(request).buf_addr);
	cq.record = pointer(behind<mlx4_ib_create_cq>(request).db_addr);
	cq.stride = 64;
	for (u32 index = 0; index < cq.depth; ++index)
		cq.entry(index)[cq.stride - 1] = 0x80;
}

// Every queue here has one scatter entry.
void create_srq(ib_uverbs_create_srq &request, ib_uverbs_create_srq_resp &answer)
{
	const u32 handle = card.srqs.size();
	const u32 depth =
		card.family == Family::tavor ? request.max_wr + 1 : std::bit_ceil(request.max_wr + 1);
	answer = {.srq_handle = handle, .max_wr = depth - 1, .max_sge = 1};
	behind<u32>(answer) = handle;
	Ring &srq = card.srqs.emplace_back();
	if (card.family == Family::connectx) {
		const auto &memory = behind<mlx4_ib_create_srq>(request);
		srq = {pointer(memory.buf_addr), 0, depth, 32, pointer(memory.db_addr)};
	} else {
		const auto &memory = behind<mthca_create_srq>(request);
		srq = {regions[memory.lkey], 0, depth, 64, arbel_record(memory.db_page, memory.db_index)};
	}
}

// And every queue of a QP has a power of two of requests.
void create_qp(ib_uverbs_create_qp &request, ib_uverbs_create_qp_resp &answer)
{
	const u32 handle = card.qps.size();
	answer = {handle, first_qp + handle,	  request.max_send_wr, request.max_recv_wr, 1,
		  1,	  request.max_inline_data};
	CardQp &qp = card.qps.emplace_back(answer.qpn, request.qp_type == IBV_QPT_UD);
	if (card.family == Family::connectx) {
		const auto &memory = behind<mlx4_ib_create_qp>(request);
		qp.send = {pointer(memory.buf_addr), 0, 1U << memory.log_sq_bb_count,
			   1U << memory.log_sq_stride};
		qp.receive = {qp.send.buffer, qp.send.depth * qp.send.stride, request.max_recv_wr, 16,
			      pointer(memory.db_addr)};
	} else {
		const auto &memory = behind<mthca_create_qp>(request);
		qp.receive = {regions[memory.lkey], 0, request.max_recv_wr, 64,
			      arbel_record(memory.rq_db_page, memory.rq_db_index)};
		qp.send = {qp.receive.buffer, qp.receive.depth * qp.receive.stride, request.max_send_wr,
			   qp.is_datagram ? 128U : 64U};
		answer.max_recv_sge = 3;
	}
}

// Any other command succeeds, with an answer of zeroes.
bool execute(ib_uverbs_cmd_hdr &header)
{
	if (header.command & IB_USER_VERBS_CMD_FLAG_EXTENDED)
		return false;
	if (header.out_words == 0)
		return true;
	u8 *answer = pointer(behind<u64>(header));
	std::memset(answer, 0, header.out_words * sizeof(u32));
	const auto serve = [&]<class Request, class Answer>(u32 command,
							    void (*handler)(Request &, Answer &)) {
		if (header.command == command)
			handler(behind<Request>(header), *reinterpret_cast<Answer *>(answer));
	};
	serve(IB_USER_VERBS_CMD_GET_CONTEXT, get_context);
	serve(IB_USER_VERBS_CMD_QUERY_DEVICE, query_device);
	serve(IB_USER_VERBS_CMD_QUERY_PORT, query_port);
	serve(IB_USER_VERBS_CMD_REG_MR, register_memory);
	serve(IB_USER_VERBS_CMD_CREATE_CQ, create_cq);
	serve(IB_USER_VERBS_CMD_CREATE_SRQ, create_srq);
	serve(IB_USER_VERBS_CMD_CREATE_QP, create_qp);
	return true;
}

} // namespace

// Each has its own name here, and the C library's in the program.
int no_socket(int, int, int) asm("socket");
int stat_node(const char *path, void *status) asm("stat");
int open_node(const char *path, int flags, int mode) asm("open");
void *map_page(void *address, std::size_t size, int protection, int flags, int fd, long offset) asm("mmap");
long write_command(int fd, void *data, std::size_t size) asm("write");
int resolve(ibv_context *, ibv_ah_attr *, u8 *mac, u16 *vlan) asm("ibv_resolve_eth_l2_from_gid");

// In place of libibverbs' own, which asks a neighbour.
int resolve(ibv_context *, ibv_ah_attr *, u8 *mac, u16 *vlan)
{
	std::memset(mac, 2, ETHERNET_LL_SIZE);
	*vlan = 5;
	return 0;
}

// Without netlink libibverbs reads sysfs.
int no_socket(int, int, int)
{
	errno = EAFNOSUPPORT;
	return -1;
}

int stat_node(const char *path, void *status)
{
	return syscall(SYS_newfstatat, AT_FDCWD, redirect(path), status, 0);
}

int open_node(const char *path, int flags, int mode)
{
	const int fd = syscall(SYS_openat, AT_FDCWD, redirect(path), flags, mode);
	if (redirect(path) != path)
		device_fd = fd;
	return fd;
}

void *map_page(void *address, std::size_t size, int protection, int flags, int fd, long offset)
{
	if (fd < 0 || fd != device_fd)
		return pointer(syscall(SYS_mmap, address, size, protection, flags, fd, offset));
	return (offset == 0 ? card.doorbells : card.blueflame) =
		       pointer(syscall(SYS_mmap, address, size, protection | PROT_READ, flags, fd, 0L));
}

long write_command(int fd, void *data, std::size_t size)
{
	if (fd != device_fd)
		return syscall(SYS_write, fd, data, size);
	if (execute(*static_cast<ib_uverbs_cmd_hdr *>(data)))
		return static_cast<long>(size);
	errno = EOPNOTSUPP;
	return -1;
}

} // namespace ridge::bench
