// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/abi/abi.hpp"

#include "rdma/abi/udata.hpp"

namespace ridge::abi {

Result<u32> negotiate(ib_udata &udata, u32 available)
{
	using extension::Answer;
	if (is_zero_from(udata, 0))
		return 0U;

	// Later versions may lengthen the offer, so what follows it is not looked at.
	extension::Offer offer;
	TRY(require(udata.inlen >= sizeof(offer), EOPNOTSUPP,
		    "%zu bytes are too few for an offer of the extension", udata.inlen));
	TRY(from_errno(ib_copy_from_udata(&offer, &udata, sizeof(offer))));
	TRY(require(offer.magic == extension::magic, EOPNOTSUPP, "%#x is not the extension's magic number",
		    offer.magic));
	TRY(require(offer.version > 0, EINVAL, "the extension has no version 0"));
	TRY(require(offer.reserved == 0 || offer.version > extension::version, EINVAL,
		    "the offer has %#x in its reserved field", offer.reserved));

	const Answer answer{.acceptance = {.magic = extension::magic,
					   .version = min(offer.version, extension::version),
					   .granted = offer.wanted & available}};
	TRY(write_answer(udata, answer));
	return answer.acceptance.granted;
}

Status decode_nothing(ib_udata &udata)
{
	return require_zeroes_from(udata, 0);
}

Status answer_number(ib_udata &udata, u32 number)
{
	struct Answer {
		u32 number;
		u32 reserved;
	};
	return write_answer(udata, Answer{number, 0}, sizeof(number));
}

Result<queue::QpGeometry> geometry_for(const queue::Limits &limits, const queue::QpDemand &demand)
{
	if (const auto geometry = queue::plan_qp(limits, demand))
		return *geometry;
	return refuse(EINVAL,
		      "a QP of %u sends and %u receives, with %u and %u entries and %u bytes inline; "
		      "the limits are %u requests, %u entries and %u bytes in a WQE",
		      demand.send_requests, demand.receive_requests, demand.send_entries,
		      demand.receive_entries, demand.inline_bytes, limits.max_requests, limits.max_entries,
		      limits.max_wqe_size);
}

ib_qp_cap capacity_of(const queue::QpGeometry &geometry)
{
	return {.max_send_wr = geometry.send.capacity,
		.max_recv_wr = geometry.receive.capacity,
		.max_send_sge = geometry.send.max_entries,
		.max_recv_sge = geometry.receive.max_entries,
		.max_inline_data = geometry.max_inline};
}

} // namespace ridge::abi
