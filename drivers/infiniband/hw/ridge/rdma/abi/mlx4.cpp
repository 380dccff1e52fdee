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

	// Inline receives, RSS and TSO are left at zero.
	Status answer_query(ib_udata &udata, const Capabilities &capabilities) const override
	{
		TRY(require_zeroes_from(udata, 0));
		mlx4_uverbs_ex_query_device_resp answer{};
		answer.response_length = min(udata.outlen, sizeof(answer));
		if (const auto clock = capabilities.clock.for_processes) {
			answer.comp_mask = MLX4_IB_QUERY_DEV_RESP_MASK_CORE_CLOCK_OFFSET;
			answer.hca_core_clock_offset = raw(*clock) % page_size;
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

const Abi &mlx4()
{
	static constexpr Mlx4 abi;
	return abi;
}

} // namespace ridge::abi
