// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The mthca ABI. A provider registers its buffers itself and names them by key. On a mem-free chip it
// names each doorbell record by an index in its UAR's context, and the page that is to hold it.
#include "rdma/abi/abi.hpp"
#include "rdma/abi/udata.hpp"
#include "ridge/hw/infinihost/doorbell.hpp"

namespace ridge::abi {
namespace {

struct QpRequest {
	mthca_create_qp stock;
	extension::QpBuffer buffer;
};

Result<UserRecord> record_at(const Capabilities &capabilities, u64 page, u32 index)
{
	// Tavor has no records, and its provider's values mean nothing.
	if (capabilities.uar.context_size == 0)
		return UserRecord{};
	const u32 records = capabilities.uar.context_size / sizeof(hw::infinihost::DoorbellRecord);
	TRY(require(index < records, EINVAL, "doorbell record %u is beyond the context's %u", index,
		    records));
	TRY(require(page % hw::infinihost::record_page_size == 0, EINVAL,
		    "the page of doorbell record %u is not aligned", index));
	return UserRecord{UserAddress{page}, index};
}

class Mthca final : public Abi {
public:
	Binding binding(const Capabilities &) const override
	{
		return {"mthca%d", RDMA_DRIVER_MTHCA, MTHCA_UVERBS_ABI_VERSION, true};
	}

	Status answer_open(ib_udata &udata, const Capabilities &capabilities) const override
	{
		return write_answer(udata, mthca_alloc_ucontext_resp{capabilities.qps.end,
								     capabilities.uar.context_size});
	}

	Status answer_query(ib_udata &udata, const Capabilities &) const override
	{
		return require(udata.inlen == 0 && udata.outlen == 0, EINVAL,
			       "a device query has a provider's part, of %zu bytes in and %zu out",
			       udata.inlen, udata.outlen);
	}

	Result<Mapping> decode_mapping(u64 page_offset, const Capabilities &) const override
	{
		TRY(require(page_offset == 0, EINVAL, "the device has no page %llu to map", page_offset));
		return Mapping::doorbells;
	}

	Result<UserCq> decode_cq(ib_udata &udata, const Capabilities &capabilities) const override
	{
		const auto request = TRY(read_request<mthca_create_cq>(udata));
		return UserCq{.ring = {.key = request.lkey},
			      .pd = PdNumber{request.pdn},
			      .index_record =
				      TRY(record_at(capabilities, request.set_db_page, request.set_db_index)),
			      .arm_record = TRY(
				      record_at(capabilities, request.arm_db_page, request.arm_db_index))};
	}

	Result<UserRing> decode_resize(ib_udata &udata) const override
	{
		return UserRing{.key = TRY(read_request<mthca_resize_cq>(udata)).lkey};
	}

	Result<UserSrq> decode_srq(ib_udata &udata, const Capabilities &capabilities) const override
	{
		const auto request = TRY(read_request<mthca_create_srq>(udata));
		return UserSrq{.ring = {.key = request.lkey},
			       .record = TRY(record_at(capabilities, request.db_page, request.db_index))};
	}

	// No stride is passed: the provider has laid its buffer out by the same rules.
	Result<UserQp> decode_qp(ib_udata &udata, const Capabilities &capabilities,
				 const queue::QpDemand &demand) const override
	{
		const auto [request, buffer] = TRY(read_request<QpRequest>(udata, sizeof(mthca_create_qp)));
		TRY(require(buffer.address % page_size == 0, EINVAL, "a QP's buffer does not start a page"));
		TRY(require(request.reserved == 0, EOPNOTSUPP, "a QP has %#x in its reserved field",
			    request.reserved));

		UserQp qp{};
		qp.geometry = TRY(geometry_for(capabilities.qp_limits, demand));
		qp.ring = {UserAddress{buffer.address}, request.lkey};
		qp.send_record = TRY(record_at(capabilities, request.sq_db_page, request.sq_db_index));
		qp.receive_record = TRY(record_at(capabilities, request.rq_db_page, request.rq_db_index));
		qp.granted = capacity_of(qp.geometry);
		return qp;
	}
};

} // namespace

const Abi &mthca()
{
	static constexpr Mthca abi;
	return abi;
}

} // namespace ridge::abi
