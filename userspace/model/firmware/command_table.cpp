// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/firmware/command_table.hpp"

#include "ridge/hw/names.hpp"

namespace ridge::model {

void CommandTable::intercept(Opcode opcode, std::function<bool(Command &)> first)
{
	Handler &handler = entries_.at(opcode).handler;
	handler = [first = std::move(first), second = handler](Command &command) {
		if (!first(command))
			second(command);
	};
}

Status CommandTable::execute(Command &command)
{
	Status status = Status::ok;
	try {
		dispatch(command);
	} catch (const Refusal &refusal) {
		report(command, refusal);
		status = refusal.status;
	}
	++commands_;
	command.trace(monitor_, status);
	return status;
}

void CommandTable::dispatch(Command &command) const
{
	const auto entry = entries_.find(command.opcode());
	if (entry == entries_.end())
		refuse(Status::bad_opcode, "opcode %#x is not modelled", raw(command.opcode()));

	const auto &[phases, handler] = entry->second;
	if (phase_ < phases.first)
		refuse(Rule::bring_up_order, Status::bad_system_state, "the %s is not up",
		       phases.first == Phase::open ? "HCA" : "firmware");
	if (phase_ > phases.last)
		refuse(Rule::bring_up_order, Status::bad_system_state, "the %s is still up",
		       phase_ == Phase::open ? "HCA" : "firmware");
	if (const auto answer = answers_.find({command.opcode(), command.modifier()});
	    answer != answers_.end())
		command.write_mailbox(answer->second);
	else
		handler(command);
}

void CommandTable::report(const Command &command, const Refusal &refusal)
{
	const char *const name = hw::name_of(command.opcode());
	// These two are ordinary answers.
	if (refusal.status != Status::bad_packet && refusal.status != Status::no_local_memory)
		++failed_commands_;
	if (refusal.rule)
		monitor_.broken(*refusal.rule, "%s: %s", name, refusal.reason.c_str());
	else
		monitor_.log("%s: %s: %s", name, hw::name_of(refusal.status), refusal.reason.c_str());
}

} // namespace ridge::model
