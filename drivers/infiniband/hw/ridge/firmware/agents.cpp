// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "firmware/agents.hpp"

namespace ridge {

Status pass_to_agent(Firmware &firmware, const Capabilities &capabilities, const MadOrigin &origin,
		     const hw::ib::Mad &mad, hw::ib::Mad &answer)
{
	using namespace hw::mad_ifc;
	const auto &[port, process_flags, received, grh] = origin;
	command::MadIfc command{Modifier{}.set(Modifier::port, port)};

	// A key violation is reported to the sender, so keys are checked only if there is one.
	if (!received || (process_flags & IB_MAD_IGNORE_MKEY))
		command.modifier |= ignore_mkey;
	if (!received || (process_flags & IB_MAD_IGNORE_BKEY))
		command.modifier |= ignore_bkey;
	if (!received)
		return firmware.read(command, answer, bytes_of(mad));

	command.modifier |= with_receive_details;
	command.subject.set(Modifier::slid, received->slid);
	Input input{};
	input.set(Input::mad, std::bit_cast<decltype(Input::mad)::Value>(mad))
		.set(Input::local_qp, QpNumber{received->qp->qp_num})
		.set(Input::source_qp, QpNumber{received->src_qp})
		.set(Input::service_level, received->sl)
		.set(Input::dlid_path_bits, received->dlid_path_bits)
		.set(Input::has_grh, received->wc_flags & IB_WC_GRH)
		.set(Input::slid, capabilities.mad_details_repeat_slid ? received->slid : 0)
		.set(Input::pkey_index, received->pkey_index);
	if (grh)
		input.set(Input::grh, std::bit_cast<decltype(Input::grh)::Value>(*grh));
	return firmware.read(command, answer, bytes_of(input));
}

} // namespace ridge
