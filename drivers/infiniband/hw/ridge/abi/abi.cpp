// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "abi/abi.hpp"

#include "abi/udata.hpp"

namespace ridge::abi {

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
