// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "abi/abi.hpp"

#include "abi/udata.hpp"

namespace ridge::abi {

Result<u32> negotiate(ib_udata &udata, u32 available)
{
	using extension::Answer;
	if (decode_nothing(udata))
		return 0U;

	// Later versions may lengthen the offer, so what follows it is not looked at.
	extension::Offer offer;
	TRY(require(udata.inlen >= sizeof(offer), EOPNOTSUPP));
	TRY(from_errno(ib_copy_from_udata(&offer, &udata, sizeof(offer))));
	TRY(require(offer.magic == extension::magic, EOPNOTSUPP));
	TRY(require(offer.version > 0 && udata.outlen >= sizeof(Answer)));
	TRY(require(offer.reserved == 0 || offer.version > extension::version));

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

ib_qp_cap capacity_of(const queue::QpGeometry &geometry)
{
	return {.max_send_wr = geometry.send.capacity,
		.max_recv_wr = geometry.receive.capacity,
		.max_send_sge = geometry.send.max_entries,
		.max_recv_sge = geometry.receive.max_entries,
		.max_inline_data = geometry.max_inline};
}

} // namespace ridge::abi
