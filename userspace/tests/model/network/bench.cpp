// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "tests/model/network/bench.hpp"

#include <random>

namespace ridge::model::bench {
namespace {

using ib::Mad;
using ib::PortInfo;

struct View final : QueueMemory {
	explicit View(std::shared_ptr<Bytes> all) : bytes(std::move(all)) {}

	bool read(u64 offset, std::span<u8> into) override
	{
		if (offset + into.size() > bytes->size())
			return false;
		std::copy_n(bytes->data() + offset, into.size(), into.data());
		return true;
	}

	std::shared_ptr<Bytes> bytes;
};

template <class Request> std::optional<Request> pop(std::deque<Request> &requests)
{
	if (requests.empty())
		return std::nullopt;
	Request request = std::move(requests.front());
	requests.pop_front();
	return request;
}

NodeIdentity identity_of(unsigned index)
{
	return {
		.guid = 0x0002c903'00001000 + u64{index} * 0x10,
		.device_id = 0x1003,
		.description = "bench",
		.speed = index == 0 ? LinkSpeed::fdr : LinkSpeed::ddr,
		.max_mtu = 4096,
		.extended_counters = true,
	};
}

} // namespace

Bytes pattern(std::size_t size, u32 seed)
{
	Bytes bytes(size);
	std::ranges::generate(bytes, std::minstd_rand{seed});
	return bytes;
}

bool FakeHost::permits(const MemoryAccess &access, u64 length)
{
	const bool reads = access.right == Right::local_read || access.right == Right::remote_read;
	return access.pd == pd && (access.key == good_key || (access.key == read_only_key && reads)) &&
	       access.address <= memory.size() && length <= memory.size() - access.address;
}

bool FakeHost::read(const MemoryAccess &access, std::span<u8> into)
{
	if (!permits(access, into.size()))
		return false;
	std::copy_n(memory.data() + access.address, into.size(), into.data());
	return true;
}

bool FakeHost::write(const MemoryAccess &access, std::span<const u8> from)
{
	if (!permits(access, from.size()))
		return false;
	std::copy_n(from.data(), from.size(), memory.data() + access.address);
	return true;
}

bool FakeHost::change_key(const KeyUser & /*user*/, const KeyChange &change)
{
	key_changes.push_back(change);
	return std::visit([](const auto &request) { return request.key == good_key; }, change);
}

void FakeHost::complete(CqNumber cq, const Completion &completion)
{
	cqs.push_back(cq);
	(completion.is_send ? sent : received).push_back(completion);
}

void FakeHost::put(u64 address, const Bytes &bytes)
{
	std::ranges::copy(bytes, &memory.at(address));
}

Bytes FakeHost::get(u64 address, std::size_t size) const
{
	return {memory.data() + address, memory.data() + address + size};
}

std::vector<Syndrome> syndromes(const std::vector<Completion> &completions)
{
	std::vector<Syndrome> all(completions.size());
	std::ranges::transform(completions, all.begin(), &Completion::syndrome);
	return all;
}

std::unique_ptr<QueueMemory> SharedBytes::view() const
{
	return std::make_unique<View>(bytes);
}

std::optional<SendRequest> ScriptedSends::take()
{
	return pop(requests);
}

std::optional<ReceiveRequest> ScriptedReceives::take()
{
	return pop(requests);
}

Side::Side(Environment &environment, Fabric &fabric, unsigned index)
	: lid(0x10 * (index + 1)), monitor(environment, index, "bench"),
	  adapter(monitor, host, fabric, identity_of(index))
{
}

Mad Side::ask(const Mad &request, u8 port)
{
	return std::bit_cast<Mad>(adapter.process_mad(port, std::bit_cast<MadBytes>(request)).value());
}

PortInfo Side::port_info()
{
	return ask(ib::query(ib::ManagementClass::subnet, ib::Attribute::port_info)).get(Mad::data<PortInfo>);
}

ib::MadStatus Side::set_port_info(PortInfo info, ib::PortState state)
{
	info.set(PortInfo::state, state).set(PortInfo::physical_state, ib::PhysicalState::unchanged);
	return ask(set_request(ib::Attribute::port_info, 0, info)).get(Mad::status);
}

void Side::create_qp(QpNumber number, const QpAttributes &attributes)
{
	adapter.create_qp(number, attributes, std::make_unique<ScriptedSends>(),
			  attributes.srq ? nullptr : std::make_unique<ScriptedReceives>());
	start_qp(number, attributes);
}

void Side::start_qp(QpNumber number, const QpAttributes &attributes)
{
	adapter.modify_qp(number, QpState::rtr, attributes);
	adapter.modify_qp(number, QpState::rts, attributes);
}

void Side::post(SendRequest request, QpNumber number)
{
	dynamic_cast<ScriptedSends &>(*adapter.send_queue(number)).requests.push_back(std::move(request));
	adapter.wake(number);
}

void Side::post_receive(u64 address, u32 length, QpNumber number, u32 key)
{
	dynamic_cast<ScriptedReceives &>(*adapter.receive_queue(number))
		.requests.push_back({.wqe = static_cast<u32>(address), .segments = {{address, length, key}}});
}

Bench::Bench(Topology topology, std::optional<u64> hostile_seed)
{
	environment.log = nullptr;
	environment.strict = true;
	environment.hostility = Hostility{hostile_seed};
	fabric.lay_cables(topology);
	a.adapter.open_port(1);
	b.adapter.open_port(1);
}

void Bench::activate()
{
	for (const auto state : {ib::PortState::armed, ib::PortState::active})
		for (Side *side : {&a, &b})
			ASSERT_EQ(side->set_port_info(side->port_info().set(PortInfo::lid, side->lid), state),
				  ib::MadStatus::ok);
}

u64 Bench::breaches(Rule rule)
{
	const auto found = environment.breaches.extract(rule);
	return found ? found.mapped() : 0;
}

// The sequence numbers wrap after a few packets.
QpAttributes Bench::attributes_to(const Side &peer, Service service)
{
	return {
		.service = service,
		.pd = pd,
		.extended_operations = true,
		.path = {.dlid = peer.lid},
		.qkey = qkey,
		.remote_qp = qp,
		.mtu = 1024,
		.send_psn = ib::psn_mask - 2,
		.receive_psn = ib::psn_mask - 2,
		.ack_timeout = 8,
		.retry_count = 7,
		.rnr_retry = 7,
		.min_rnr_timer = 12,
		.max_reads_as_requester = 4,
		.max_reads_as_responder = 4,
		.remote_read = true,
		.remote_write = true,
		.remote_atomic = true,
	};
}

SendRequest Bench::request(Operation operation, u64 address, u32 length, u64 remote_address)
{
	return {
		.wqe = static_cast<u32>(address),
		.operation = operation,
		.signaled = true,
		.segments = {{address, length, good_key}},
		.remote_address = remote_address,
		.rkey = good_key,
	};
}

} // namespace ridge::model::bench
