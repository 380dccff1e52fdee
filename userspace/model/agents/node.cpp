// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/agents/node.hpp"

#include "model/agents/performance_agent.hpp"
#include "model/agents/subnet_agent.hpp"

namespace ridge::model {

using ib::Mad;
using ib::MadStatus;

Node::Node(ib::NodeType type, NodeIdentity identity) : type_(type), identity_(std::move(identity))
{
	for (unsigned number = is_switch() ? 0 : 1; number <= identity_.ports; ++number)
		ports_.emplace_back(*this, number, identity_.guid + (is_switch() ? 0 : number), identity_);
	reset_management();
}

Port *Node::port(u32 number)
{
	const u32 index = number - ports_.front().number();
	return index < ports_.size() ? &ports_[index] : nullptr;
}

std::vector<Port *> Node::external_ports()
{
	std::vector<Port *> external;
	for (u32 number = 1; number <= identity_.ports; ++number)
		external.push_back(port(number));
	return external;
}

void Node::reset_management()
{
	constexpr u64 system_image_offset = 3;
	for (Port &each : ports_)
		each.reset();
	description = identity_.description;
	system_image_guid = identity_.guid + (is_switch() ? 0 : system_image_offset);
}

std::optional<Mad> Node::answer(const Mad &request, Port &arrival, bool check_mkey)
{
	const ib::Method method = request.get(Mad::method);
	if (method != ib::Method::get && method != ib::Method::set)
		return std::nullopt;

	Mad reply = request;
	std::optional<MadStatus> status = MadStatus::unsupported_attribute;
	if (request.get(Mad::base_version) != Mad::current_version ||
	    request.get(Mad::class_version) != Mad::current_version)
		status = MadStatus::bad_version;
	else if (request.is_subnet_management())
		status = run_subnet_agent(*this, arrival, reply, check_mkey);
	else if (request.get(Mad::management_class) == ib::ManagementClass::performance)
		status = run_performance_agent(*this, reply);

	if (!status)
		return std::nullopt;
	return reply.set(Mad::method, ib::Method::get_response).set(Mad::status, *status);
}

} // namespace ridge::model
