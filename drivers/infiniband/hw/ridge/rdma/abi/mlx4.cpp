// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The mlx4 ABI. A provider names its buffers and records by address, and the kernel pins them.
#include "rdma/abi/abi.hpp"
#include "rdma/abi/udata.hpp"
#include "ridge/hw/connectx/doorbell.hpp"
#include "ridge/hw/cqe.hpp"

namespace ridge::abi {
namespace {

bool has_large_cqes(const Capabilities &capabilities)
{
	return capabilities.cqe_size > hw::cqe_size;
}

// A context has no offset into its buffer's first page.
Result<UserRing> ring_at(u64 address)
{
	TRY(require(address % page_size == 0, EINVAL, "a queue's buffer starts %llu bytes into a page",
		    address % page_size));
	return UserRing{.address = UserAddress{address}};
}

// Alignment also keeps the record within one page.
template <class Layout> Result<UserRecord> record_at(u64 address)
{
	TRY(require(address % sizeof(Layout) == 0, EINVAL, "a doorbell record is not aligned to %zu bytes",
		    sizeof(Layout)));
	return UserRecord{.address = UserAddress{address}};
}

// The card hashes a source only together with its destination.
constexpr u64 ipv4_fields = MLX4_IB_RX_HASH_SRC_IPV4 | MLX4_IB_RX_HASH_DST_IPV4,
	      ipv6_fields = MLX4_IB_RX_HASH_SRC_IPV6 | MLX4_IB_RX_HASH_DST_IPV6,
	      tcp_fields = MLX4_IB_RX_HASH_SRC_PORT_TCP | MLX4_IB_RX_HASH_DST_PORT_TCP,
	      udp_fields = MLX4_IB_RX_HASH_SRC_PORT_UDP | MLX4_IB_RX_HASH_DST_PORT_UDP,
	      inner_fields = MLX4_IB_RX_HASH_INNER;

u64 hashed_fields(const EthernetCapabilities &can)
{
	if (can.max_spread == 0 || !can.hashes_by_toeplitz)
		return 0;
	return ipv4_fields | ipv6_fields | tcp_fields | (can.hashes_udp ? udp_fields : 0) |
	       (can.offloads_vxlan ? inner_fields : 0);
}

class Mlx4 final : public Abi {
public:
	// Providers from before version 4 would misread large CQEs, so only then is it asked of them.
	Binding binding(const Capabilities &capabilities) const override
	{
		const u32 version = has_large_cqes(capabilities) ? MLX4_IB_UVERBS_ABI_VERSION
								 : MLX4_IB_UVERBS_NO_DEV_CAPS_ABI_VERSION;
		return {"mlx4_%d", RDMA_DRIVER_MLX4, version, false};
	}

	Status answer_open(ib_udata &udata, const Capabilities &capabilities) const override
	{
		const u32 qps = capabilities.qps.end;
		const auto size = static_cast<u16>(capabilities.uar.blueflame_size);
		const auto per_page = static_cast<u16>(capabilities.uar.blueflames_per_page);
		if (!has_large_cqes(capabilities))
			return write_answer(udata, mlx4_ib_alloc_ucontext_resp_v3{qps, size, per_page});
		return write_answer(udata, mlx4_ib_alloc_ucontext_resp{MLX4_USER_DEV_CAP_LARGE_CQE, qps, size,
								       per_page, capabilities.cqe_size});
	}

	// There are no inline receives.
	Status answer_query(ib_udata &udata, const Capabilities &capabilities) const override
	{
		TRY(require_zeroes_from(udata, 0));
		mlx4_uverbs_ex_query_device_resp answer{};
		answer.response_length = min(udata.outlen, sizeof(answer));
		if (const auto clock = capabilities.clock.for_processes) {
			answer.comp_mask = MLX4_IB_QUERY_DEV_RESP_MASK_CORE_CLOCK_OFFSET;
			answer.hca_core_clock_offset = raw(*clock) % page_size;
		}
		if (capabilities.runs(LinkLayer::ethernet)) {
			if (const u64 fields = hashed_fields(capabilities.ethernet))
				answer.rss_caps = {fields, MLX4_IB_RX_HASH_FUNC_TOEPLITZ};
			if (capabilities.log_max_lso_size > 0)
				answer.tso_caps = {1U << capabilities.log_max_lso_size,
						   1 << IB_QPT_RAW_PACKET};
		}
		return write_answer(udata, answer, 0);
	}

	Result<Mapping> decode_mapping(u64 page_offset, const Capabilities &capabilities) const override
	{
		constexpr u64 doorbell_page = 0, blueflame_page = 1, clock_page = 3;
		if (page_offset == doorbell_page)
			return Mapping::doorbells;
		if (page_offset == blueflame_page && capabilities.uar.blueflame_size > 0)
			return Mapping::blueflame;
		if (page_offset == clock_page && capabilities.clock.for_processes)
			return Mapping::clock;
		return refuse(EINVAL, "the device has no page %llu to map", page_offset);
	}

	Result<UserCq> decode_cq(ib_udata &udata, const Capabilities &) const override
	{
		const auto request = TRY(read_request<mlx4_ib_create_cq>(udata));
		return UserCq{.ring = TRY(ring_at(request.buf_addr)),
			      .index_record = TRY(record_at<hw::connectx::CqRecord>(request.db_addr))};
	}

	Result<UserRing> decode_resize(ib_udata &udata) const override
	{
		return ring_at(TRY(read_request<mlx4_ib_resize_cq>(udata)).buf_addr);
	}

	Result<UserSrq> decode_srq(ib_udata &udata, const Capabilities &) const override
	{
		const auto request = TRY(read_request<mlx4_ib_create_srq>(udata));
		return UserSrq{.ring = TRY(ring_at(request.buf_addr)),
			       .record = TRY(record_at<hw::connectx::ReceiveRecord>(request.db_addr))};
	}

	Result<UserQp> decode_qp(ib_udata &udata, const Capabilities &capabilities,
				 const queue::QpDemand &demand) const override
	{
		const auto request = TRY(read_request<mlx4_ib_create_qp>(udata));
		TRY(require(request.reserved == 0 && request.inl_recv_sz == 0, EOPNOTSUPP,
			    "a QP with inline receives of %u bytes, and %#x in its reserved field",
			    request.inl_recv_sz, request.reserved));
		TRY(require(request.sq_no_prefetch <= 1, EINVAL, "sq_no_prefetch is %u",
			    request.sq_no_prefetch));
		TRY(require(demand.uses_srq || (demand.receive_requests > 0 && demand.receive_entries > 0),
			    EINVAL, "a QP without an SRQ has %u receives of %u entries",
			    demand.receive_requests, demand.receive_entries));
		const queue::Limits &limits = capabilities.qp_limits;
		const auto geometry = queue::adopt_connectx_qp(limits, demand, request.log_sq_bb_count,
							       request.log_sq_stride);
		TRY(require(geometry.has_value(), EINVAL,
			    "a QP of 2^%u sends of 2^%u bytes, and %u receives of %u entries; "
			    "the limits are %u requests, %u entries and %u bytes in a WQE",
			    request.log_sq_bb_count, request.log_sq_stride, demand.receive_requests,
			    demand.receive_entries, limits.max_requests, limits.max_entries,
			    limits.max_wqe_size));

		UserQp qp{};
		qp.geometry = *geometry;
		qp.ring = TRY(ring_at(request.buf_addr));
		if (!demand.uses_srq)
			qp.receive_record = TRY(record_at<hw::connectx::ReceiveRecord>(request.db_addr));
		qp.no_prefetch = request.sq_no_prefetch;

		// The provider sized the send queue, and takes the receive sizes for those of its ring.
		const queue::RingGeometry &receive = qp.geometry.receive;
		qp.granted = {.max_send_wr = demand.send_requests,
			      .max_recv_wr = receive.depth,
			      .max_send_sge = demand.send_entries,
			      .max_recv_sge = (1U << receive.log_stride) / queue::entry_size,
			      .max_inline_data = demand.inline_bytes};
		return qp;
	}
};

} // namespace

Result<UserWq> decode_wq(ib_udata &udata, const Capabilities &capabilities, u32 requests, u32 entries)
{
	const auto request = TRY(read_request<mlx4_ib_create_wq>(udata));
	TRY(require((request.comp_mask | request.reserved[0] | request.reserved[1] | request.reserved[2]) ==
			    0,
		    EOPNOTSUPP, "a WQ has something in its reserved fields"));
	const u32 most = capabilities.ethernet.max_spread;
	TRY(require(request.log_range_size <= log2_up(most), EOPNOTSUPP,
		    "a range of 2^%u WQs; the limit is %u", request.log_range_size, most));

	const queue::Limits &limits = capabilities.qp_limits;
	const auto geometry =
		requests > 0 && entries > 0 ? queue::plan_wq(limits, requests, entries) : std::nullopt;
	TRY(require(geometry.has_value(), EINVAL,
		    "a WQ of %u requests with %u entries; the limits are %u and %u", requests, entries,
		    limits.max_requests, limits.max_entries));
	return UserWq{*geometry, TRY(ring_at(request.buf_addr)),
		      TRY(record_at<hw::connectx::ReceiveRecord>(request.db_addr)),
		      1U << request.log_range_size};
}

Result<Spread> decode_spread(ib_udata &udata, const EthernetCapabilities &capabilities)
{
	const auto request = TRY(read_request<mlx4_ib_create_qp_rss>(udata));
	u32 reserved = request.comp_mask | request.reserved1;
	for (const u8 byte : request.reserved)
		reserved |= byte;
	TRY(require(reserved == 0, EOPNOTSUPP, "an RSS QP has something in its reserved fields"));

	const u64 given = request.rx_hash_fields_mask, known = hashed_fields(capabilities);
	TRY(require(known != 0 && request.rx_hash_function == MLX4_IB_RX_HASH_FUNC_TOEPLITZ, EOPNOTSUPP,
		    "the card has no hash function %u", request.rx_hash_function));
	u64 used = 0;
	const auto uses = [&](u64 fields) {
		used |= (given & known & fields) == fields ? fields : 0;
		return (used & fields) != 0;
	};
	Spread spread{.by_ipv4 = uses(ipv4_fields), .by_ipv6 = uses(ipv6_fields)};
	spread.by_tcp_ports = (spread.by_ipv4 || spread.by_ipv6) && uses(tcp_fields);
	spread.by_udp_ports = (spread.by_ipv4 || spread.by_ipv6) && uses(udp_fields);
	spread.looks_into_tunnels = uses(inner_fields);
	TRY(require(used == given, EOPNOTSUPP,
		    "the card cannot hash fields %#llx: it takes each source with its destination, and ports "
		    "with addresses",
		    given & ~used));
	spread.key = std::bit_cast<decltype(spread.key)>(request.rx_hash_key);
	return spread;
}

const Abi &mlx4()
{
	static constexpr Mlx4 abi;
	return abi;
}

} // namespace ridge::abi
