// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "core/agents.hpp"

namespace ridge::inline core {

Status pass_to_agent(Firmware &firmware, const Capabilities &capabilities, const MadOrigin &origin,
		     const hw::ib::Mad &mad, hw::ib::Mad &answer)
{
	using namespace hw::mad_ifc;
	const auto &[port, ignores_mkey, ignores_bkey, received] = origin;
	command::MadIfc command{Modifier{}.set(Modifier::port, port)};

	// A key violation is reported to the sender, so keys are checked only if there is one.
	if (!received || ignores_mkey)
		command.modifier |= ignore_mkey;
	if (!received || ignores_bkey)
		command.modifier |= ignore_bkey;
	if (!received)
		return firmware.read(command, answer, bytes_of(mad));

	command.modifier |= with_receive_details;
	command.subject.set(Modifier::slid, received->slid);
	Input input{};
	input.set(Input::mad, std::bit_cast<decltype(Input::mad)::Value>(mad))
		.set(Input::local_qp, received->local_qp)
		.set(Input::source_qp, received->source_qp)
		.set(Input::service_level, received->service_level)
		.set(Input::dlid_path_bits, received->dlid_path_bits)
		.set(Input::has_grh, received->has_grh)
		.set(Input::slid, capabilities.mad_details_repeat_slid ? received->slid : 0)
		.set(Input::pkey_index, received->pkey_index);
	if (received->grh)
		input.set(Input::grh, *received->grh);
	return firmware.read(command, answer, bytes_of(input));
}

} // namespace ridge::inline core
