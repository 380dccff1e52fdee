// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/controller.hpp"

#include "ridge/hw/connectx/ethernet/steering.hpp"

namespace ridge::net {
namespace {

using eth::FirmwareRequest;
using eth::GroupKey;

using FetchRequest = Command<hw::Opcode::get_op_req, Nothing, Nothing, FirmwareRequest>;
using AnswerRequest = Command<hw::Opcode::get_op_req, u32>;

} // namespace

Status Controller::start()
{
	subscription_ =
		TRY(adapter_.events.subscribe({Subject::request, 0, adapter_.interrupts().sources()}, *this));
	server_.run_now();
	return {};
}

Controller::~Controller()
{
	subscription_ = {};
	server_.cancel();
	for (const auto &membership : memberships_)
		if (membership)
			(void)adapter_.steering().detach(membership->match, membership->qp);
}

// Cards have only been answered without the request's token, since Linux on x86 loses it.
void Controller::serve()
{
	while (served_.load() != adapter_.events.requests()) {
		FirmwareRequest request;
		if (adapter_.firmware.read(FetchRequest{.modifier = FirmwareRequest::fetch}, request)) {
			const u32 result = fulfil(request).error().number;
			(void)adapter_.firmware.run(AnswerRequest{result, FirmwareRequest::acknowledge});
		}
		served_.store(served_.load() + 1);
	}
}

Status Controller::fulfil(const FirmwareRequest &request)
{
	constexpr std::size_t first = FirmwareRequest::first_member.offset / sizeof(Be32);
	const auto members = std::span{request.dwords}.subspan(first);
	const u32 count = request.get(FirmwareRequest::member_count);
	if (request.get(FirmwareRequest::type) != FirmwareRequest::change_group || count > members.size()) {
		if (strange_requests_.allows())
			dev_warn(adapter_.pci.log(),
				 "the firmware has a request of type %#x that is not understood\n",
				 request.get(FirmwareRequest::type));
		return Error{EINVAL};
	}

	const Match match{.group = std::bit_cast<hw::ib::Gid>(request.get(FirmwareRequest::group)),
			  .is_ethernet = request.get(FirmwareRequest::protocol) == GroupKey::protocol};
	// The request names no port, and the firmware has rules of its own.
	TRY(require(!adapter_.rules(), EPERM));
	if (match.is_ethernet && !adapter_.capabilities.ethernet.steers_each_address)
		return {};
	const auto held = lock_.hold();
	for (const Be32 member : members.first(count)) {
		const QpNumber qp = FirmwareRequest::first_member.decode(member.value());
		TRY(request.get(FirmwareRequest::leave) ? leave(match, qp) : join(match, qp));
	}
	return {};
}

std::optional<Controller::Membership> *Controller::find(const Match &match, QpNumber qp)
{
	lock_.assert_held();
	for (auto &each : memberships_)
		if (each && each->qp == qp && each->match.is_ethernet == match.is_ethernet &&
		    __builtin_memcmp(&each->match.group, &match.group, sizeof(match.group)) == 0)
			return &each;
	return nullptr;
}

Status Controller::join(const Match &match, QpNumber qp)
{
	if (find(match, qp))
		return {};
	for (auto &place : memberships_) {
		if (!place) {
			TRY(adapter_.steering().attach(match, qp));
			place = {match, qp};
			return {};
		}
	}
	return Error{ENOMEM};
}

Status Controller::leave(const Match &match, QpNumber qp)
{
	auto *place = find(match, qp);
	TRY(require(place != nullptr));
	place->reset();
	return adapter_.steering().detach(match, qp);
}

std::size_t Controller::copy_groups(PortNumber port, std::span<Mac, max_groups> macs)
{
	const auto held = lock_.hold();
	std::size_t count = 0;
	for (const auto &each : memberships_) {
		if (!each || !each->match.is_ethernet)
			continue;
		const auto key = std::bit_cast<GroupKey>(each->match.group);
		if (key.get(GroupKey::port) == port && is_multicast(key.get(GroupKey::mac)))
			macs[count++] = key.get(GroupKey::mac);
	}
	return count;
}

} // namespace ridge::net
