// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Two adapters on a fabric, with plain memory where the rest of a card would be.
#pragma once

#include <deque>

#include <gmock/gmock.h>

#include "model/agents/port.hpp"
#include "model/transport/adapter.hpp"

namespace ridge::model::bench {

using Bytes = std::vector<u8>;

inline constexpr PdNumber pd{7};
inline constexpr u32 good_key = 0x1234, read_only_key = 0x2345, bad_key = 0x666;
inline constexpr u32 qkey = 0x11112222;
inline constexpr u32 memory_size = 1 << 20;
inline constexpr QpNumber qp{0x40};
inline constexpr UarIndex uar{130};

Bytes pattern(std::size_t size, u32 seed = 1);

struct FakeHost final : Host {
	bool permits(const MemoryAccess &access, u64 length) override;
	bool read(const MemoryAccess &access, std::span<u8> into) override;
	bool write(const MemoryAccess &access, std::span<const u8> from) override;
	bool change_key(const KeyUser &user, const KeyChange &change) override;
	void complete(CqNumber cq, const Completion &completion) override;
	void raise(QpEvent event, QpNumber /*qp*/) override { qp_events.push_back(event); }
	void raise(SrqEvent event, SrqNumber /*srq*/) override { srq_events.push_back(event); }
	void raise(const PortEvent &event) override { port_events.push_back(event); }
	std::vector<MulticastMember> multicast_members(u8 /*port*/, const Gid & /*group*/) override
	{
		return members;
	}

	void put(u64 address, const Bytes &bytes);
	Bytes get(u64 address, std::size_t size) const;

	Bytes memory = Bytes(memory_size);
	std::vector<Completion> sent, received;
	std::vector<CqNumber> cqs; // of each completion
	std::vector<KeyChange> key_changes;
	std::vector<QpEvent> qp_events;
	std::vector<SrqEvent> srq_events;
	std::vector<PortEvent> port_events;
	std::vector<MulticastMember> members;
};

std::vector<Syndrome> syndromes(const std::vector<Completion> &completions);

// Queue memory that a test can write while the model reads it.
struct SharedBytes {
	explicit SharedBytes(std::size_t size) : bytes(std::make_shared<Bytes>(size)) {}

	std::unique_ptr<QueueMemory> view() const;
	template <class T> T &at(u64 offset) const { return *reinterpret_cast<T *>(&bytes->at(offset)); }

	std::shared_ptr<Bytes> bytes;
};

// Work queues that hand over requests as a test wrote them.
struct ScriptedSends final : SendQueue {
	std::optional<SendRequest> take() override;
	std::deque<SendRequest> requests;
};

struct ScriptedReceives final : ReceiveQueue {
	std::optional<ReceiveRequest> take() override;
	u32 available() override { return requests.size(); }
	std::deque<ReceiveRequest> requests;
};

struct Side {
	Side(Environment &environment, Fabric &fabric, unsigned index);

	ib::Mad ask(const ib::Mad &request, u8 port = 1);
	ib::PortInfo port_info();
	ib::MadStatus set_port_info(ib::PortInfo info, ib::PortState state = ib::PortState::unchanged);

	// The first makes scripted queues; the second takes a QP from init to rts.
	void create_qp(QpNumber number, const QpAttributes &attributes);
	void start_qp(QpNumber number, const QpAttributes &attributes);
	QpState state(QpNumber number = qp) const { return adapter.query_qp(number)->state; }
	void post(SendRequest request, QpNumber number = qp);
	void post_receive(u64 address, u32 length, QpNumber number = qp, u32 key = good_key);

	u16 lid;
	Monitor monitor;
	FakeHost host;
	Adapter adapter;
};

class Bench : public testing::Test {
protected:
	explicit Bench(Topology topology = Topology::direct, std::optional<u64> hostile_seed = {});
	// A test that breaks a rule takes it with breaches().
	void TearDown() override { EXPECT_THAT(environment.breaches, testing::IsEmpty()); }

	void activate();
	void run(Duration span = {}) { environment.scheduler.advance(span); }
	u64 breaches(Rule rule);

	static QpAttributes attributes_to(const Side &peer, Service service = Service::rc);
	static SendRequest request(Operation operation, u64 address, u32 length, u64 remote_address = 0);

	Environment environment;
	Fabric fabric{environment.scheduler};
	Side a{environment, fabric, 0};
	Side b{environment, fabric, 1};
};

template <class T> ib::Mad set_request(ib::Attribute attribute, u32 modifier, const T &data)
{
	return ib::query(ib::ManagementClass::subnet, attribute, modifier)
		.set(ib::Mad::method, ib::Method::set)
		.set(ib::Mad::data<T>, data);
}

} // namespace ridge::model::bench
