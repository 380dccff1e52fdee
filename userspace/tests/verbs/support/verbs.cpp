// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "support/verbs.hpp"

#include <charconv>
#include <cstring>
#include <system_error>

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

namespace ridge::test {

namespace {

// So close to the end of the sequence that every connection wraps.
constexpr u32 first_psn = 0xffffe0;
constexpr u8 reads_in_flight = 4;

void enter_ready_to_send(ibv_qp *qp, const Connection &connection)
{
	ibv_qp_attr attributes{.qp_state = IBV_QPS_RTS,
			       .sq_psn = first_psn,
			       .max_rd_atomic = reads_in_flight,
			       .timeout = connection.timeout,
			       .retry_cnt = connection.retries,
			       .rnr_retry = connection.rnr_retries};
	int mask = IBV_QP_STATE | IBV_QP_SQ_PSN;
	if (qp->qp_type == IBV_QPT_RC || qp->qp_type == IBV_QPT_XRC_SEND)
		mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	if (qp->qp_type == IBV_QPT_XRC_RECV)
		mask |= IBV_QP_TIMEOUT;
	check(ibv_modify_qp(qp, &attributes, mask), "move a QP to RTS");
}

// IPv4 comes before IPv6, that before a link-local address, and RoCE v2 before v1.
u8 best_gid(const Port &port)
{
	u8 best = 0;
	int best_rank = -1;
	for (int index = 0; index < port.attributes.gid_tbl_len; ++index) {
		ibv_gid_entry entry{};
		if (ibv_query_gid_ex(port.context.get(), port.number, index, &entry, 0) != 0)
			continue;
		const int reach = is_ipv4(entry.gid) ? 2 : !IN6_IS_ADDR_LINKLOCAL(&entry.gid);
		const int rank = 2 * reach + (entry.gid_type == IBV_GID_TYPE_ROCE_V2);
		if (rank > best_rank)
			std::tie(best, best_rank) = std::pair{index, rank};
	}
	return best;
}

} // namespace

void check(int error, const char *what)
{
	if (error != 0)
		throw std::system_error(error, std::generic_category(), std::string{"cannot "} + what);
}

void check_errno(bool succeeded, const char *what)
{
	if (!succeeded)
		check(errno != 0 ? errno : EIO, what);
}

void require(bool holds, const std::string &complaint)
{
	if (!holds)
		throw std::runtime_error(complaint);
}

u64 parse_number(const char *text, u64 max)
{
	u64 value = 0;
	const char *end = text + std::strlen(text);
	const auto parsed = std::from_chars(text, end, value);
	require(parsed.ec == std::errc{} && parsed.ptr == end && value <= max,
		"'" + std::string{text} + "' is not a number from 0 to " + std::to_string(max));
	return value;
}

bool wait_readable(int fd, std::chrono::milliseconds limit)
{
	pollfd wanted{.fd = fd, .events = POLLIN};
	const int ready = ::poll(&wanted, 1, static_cast<int>(limit.count()));
	check_errno(ready >= 0, "wait");
	return ready > 0;
}

u64 cpu_time()
{
	timespec now{};
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1'000'000'000ULL + now.tv_nsec;
}

Owned<ibv_context> open_device(const std::string &name)
{
	int count = 0;
	const std::unique_ptr<ibv_device *, void (*)(ibv_device **)> devices{ibv_get_device_list(&count),
									     ibv_free_device_list};
	for (ibv_device *device : std::span(devices.get(), count))
		if (name.empty() || name == ibv_get_device_name(device))
			return own(ibv_open_device(device), "open the device");
	throw std::runtime_error(name.empty() ? "there is no RDMA device"
					      : "there is no device named " + name);
}

bool is_ipv4(const ibv_gid &gid)
{
	return IN6_IS_ADDR_V4MAPPED(&gid);
}

Port::Port(const std::string &device, u8 number, std::optional<u8> gid)
	: number(number), context(open_device(device)), pd(own(ibv_alloc_pd(context.get()), "allocate a PD"))
{
	check(ibv_query_device(context.get(), &limits), "query the device");
	check(ibv_query_port(context.get(), number, &attributes), "query the port");
	require(attributes.state == IBV_PORT_ACTIVE, "port " + std::to_string(number) + " is not active");
	address.lid = attributes.lid;
	gid_index = gid ? *gid : is_ethernet() ? best_gid(*this) : 0;
	ibv_gid_entry entry{};
	check(ibv_query_gid_ex(context.get(), number, gid_index, &entry, 0), "query the port's GID");
	address.gid = entry.gid;
	roce_version = is_ethernet() ? 1 + (entry.gid_type == IBV_GID_TYPE_ROCE_V2) : 0;
}

ibv_ah_attr Port::path_to(const PortAddress &peer, bool with_grh) const
{
	ibv_ah_attr path{.dlid = peer.lid, .is_global = with_grh || is_ethernet(), .port_num = number};
	if (path.is_global)
		path.grh = {.dgid = peer.gid,
			    .sgid_index = gid_index,
			    .hop_limit = static_cast<u8>(is_ethernet() ? 64 : 1)};
	return path;
}

PortAddress Port::group(ibv_gid gid) const
{
	constexpr std::array<u8, 13> ipv4_group{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 239};
	if (is_ipv4(address.gid))
		std::ranges::copy(ipv4_group, gid.raw);
	return {0xc0f0, gid};
}

ibv_async_event Port::next_event() const
{
	for (;;) {
		ibv_async_event event{};
		require(wait_readable(context->async_fd), "no asynchronous event came");
		check_errno(ibv_get_async_event(context.get(), &event) == 0, "read an event");
		ibv_ack_async_event(&event);
		const bool is_about_port = (event.event_type >= IBV_EVENT_PORT_ACTIVE &&
					    event.event_type <= IBV_EVENT_SM_CHANGE) ||
					   event.event_type == IBV_EVENT_CLIENT_REREGISTER ||
					   event.event_type == IBV_EVENT_GID_CHANGE;
		if (!is_about_port)
			return event;
	}
}

Memory::Memory(ibv_pd *pd, u32 size, int access)
	: pages(own(static_cast<u8 *>(std::aligned_alloc(getpagesize(), (size / page_size + 1) * page_size)),
		    "allocate memory")),
	  bytes(pages.get(), size), region(own(ibv_reg_mr(pd, pages.get(), size, access), "register memory"))
{
	std::memset(bytes.data(), 0, size);
}

Cq::Cq(const Port &port, int completions)
	: channel(own(ibv_create_comp_channel(port.context.get()), "create a completion channel")),
	  cq(own(ibv_create_cq(port.context.get(), completions, nullptr, channel.get(), 0), "create a CQ"))
{
}

std::optional<ibv_wc> Cq::poll() const
{
	ibv_wc completion{};
	const int count = ibv_poll_cq(cq.get(), 1, &completion);
	require(count >= 0, "cannot poll a CQ");
	return count != 0 ? std::optional{completion} : std::nullopt;
}

ibv_wc Cq::wait() const
{
	for (;;) {
		if (const auto completion = poll())
			return *completion;
		check(ibv_req_notify_cq(cq.get(), 0), "arm a CQ");
		if (const auto completion = poll())
			return *completion;
		if (!take_event())
			throw std::runtime_error(poll() ? "a completion came without its event"
							: "a completion never came");
	}
}

bool Cq::take_event(std::chrono::milliseconds limit) const
{
	if (!wait_readable(channel->fd, limit))
		return false;
	ibv_cq *source = nullptr;
	void *unused = nullptr;
	check_errno(ibv_get_cq_event(channel.get(), &source, &unused) == 0, "read a completion event");
	ibv_ack_cq_events(source, 1);
	require(source == cq.get(), "a completion event names another CQ");
	return true;
}

Owned<ibv_srq> create_srq(const Port &port, u32 requests, u32 entries)
{
	ibv_srq_init_attr attributes{.attr = {.max_wr = requests, .max_sge = entries}};
	return own(ibv_create_srq(port.pd.get(), &attributes), "create an SRQ");
}

Owned<ibv_xrcd> open_xrc_domain(const Port &port)
{
	ibv_xrcd_init_attr attributes{
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, .fd = -1, .oflags = O_CREAT};
	return own(ibv_open_xrcd(port.context.get(), &attributes), "open an XRC domain");
}

Owned<ibv_srq> create_xrc_srq(const Port &port, ibv_xrcd *domain, ibv_cq *cq, u32 requests, u32 entries)
{
	ibv_srq_init_attr_ex attributes{.attr = {.max_wr = requests, .max_sge = entries},
					.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
						     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
					.srq_type = IBV_SRQT_XRC,
					.pd = port.pd.get(),
					.xrcd = domain,
					.cq = cq};
	return own(ibv_create_srq_ex(port.context.get(), &attributes), "create an XRC SRQ");
}

Owned<ibv_qp> create_xrc_target(const Port &port, ibv_xrcd *domain)
{
	ibv_qp_init_attr_ex attributes{
		.qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = domain};
	return own(ibv_create_qp_ex(port.context.get(), &attributes), "create an XRC target QP");
}

u32 number_of(ibv_srq *xrc_srq)
{
	u32 number = 0;
	check(ibv_get_srq_num(xrc_srq, &number), "get an SRQ's number");
	return number;
}

void enter_state(ibv_qp *qp, ibv_qp_state state)
{
	ibv_qp_attr attributes{.qp_state = state};
	check(ibv_modify_qp(qp, &attributes, IBV_QP_STATE), "change a QP's state");
}

void enter_init(ibv_qp *qp, u8 port, unsigned access)
{
	ibv_qp_attr attributes{
		.qp_state = IBV_QPS_INIT, .qkey = test_qkey, .qp_access_flags = access, .port_num = port};
	const int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			 (qp->qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	check(ibv_modify_qp(qp, &attributes, mask), "move a QP to INIT");
}

void enter_ready_to_receive(ibv_qp *qp, const Connection &connection)
{
	ibv_qp_attr attributes{.qp_state = IBV_QPS_RTR,
			       .path_mtu = connection.mtu,
			       .rq_psn = first_psn,
			       .dest_qp_num = connection.peer_qp,
			       .ah_attr = connection.path,
			       .max_dest_rd_atomic = reads_in_flight,
			       .min_rnr_timer = 12};
	int mask = IBV_QP_STATE;
	if (qp->qp_type != IBV_QPT_UD)
		mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	if (qp->qp_type == IBV_QPT_RC || qp->qp_type == IBV_QPT_XRC_RECV)
		mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	check(ibv_modify_qp(qp, &attributes, mask), "move a QP to RTR");
}

void connect(ibv_qp *qp, const Connection &connection)
{
	enter_init(qp, connection.path.port_num, connection.access);
	enter_ready_to_receive(qp, connection);
	enter_ready_to_send(qp, connection);
}

} // namespace ridge::test
