// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Port events, traps and modification. The test is the port's subnet manager.
#include <cstring>
#include <fstream>
#include <thread>

#include <infiniband/umad.h>

#include "loopback.hpp"
#include "ridge/hw/ib/address.hpp"
#include "ridge/hw/ib/mad.hpp"
#include "ridge/hw/ib/subnet.hpp"

namespace ridge::test {
namespace {

using namespace hw::ib;

// Its two bytes differ, so that a swap shows.
constexpr u16 own_lid = 0x0123;

// A file on port 1 for one class of MADs.
class MadAgent {
public:
	MadAgent(ibv_context *context, ManagementClass management_class, bool takes_traps = false)
		: file_(umad_open_port(ibv_get_device_name(context->device), 1)),
		  buffer_(umad_size() + sizeof(Mad))
	{
		std::array<long, 2> methods{long{takes_traps} << raw(Method::trap)};
		agent_ = umad_register(file_, raw(management_class), Mad::current_version, 0, methods.data());
		require(file_ >= 0 && agent_ >= 0, "cannot open the port for MADs");
	}
	MadAgent(const MadAgent &) = delete;
	~MadAgent() { umad_close_port(file_); }

	void send(Mad mad, u16 lid, u32 qp, u32 qkey, std::chrono::milliseconds answer_within)
	{
		std::ranges::fill(buffer_, 0);
		std::memcpy(umad_get_mad(buffer_.data()), &mad.set(Mad::transaction, ++transactions_),
			    sizeof(Mad));
		umad_set_addr(buffer_.data(), lid, static_cast<int>(qp), 0, static_cast<int>(qkey));
		check_errno(umad_send(file_, agent_, buffer_.data(), sizeof(Mad), answer_within.count(), 0) ==
				    0,
			    "send a MAD");
	}

	Mad receive()
	{
		int length = sizeof(Mad);
		check_errno(umad_recv(file_, buffer_.data(), &length, patience.count()) == agent_,
			    "receive a MAD");
		check(umad_status(buffer_.data()), "get an answer to a MAD");
		Mad mad;
		std::memcpy(&mad, umad_get_mad(buffer_.data()), sizeof(Mad));
		require(mad.get(Mad::status) == MadStatus::ok, "a MAD was refused");
		return mad;
	}

	u16 last_source() { return be16toh(umad_get_mad_addr(buffer_.data())->lid); }

private:
	int file_, agent_;
	std::vector<u8> buffer_;
	u32 transactions_ = 0;
};

// Makes the port ACTIVE, and its own subnet manager.
class Manager {
public:
	Manager() { activate(); }

	template <class T> T get(Attribute attribute) { return ask(Method::get, attribute, T{}); }

	template <class T> void change(Attribute attribute, auto edit)
	{
		T value = get<T>(attribute);
		edit(value);
		ask(Method::set, attribute, value);
	}

	void change_port(auto edit)
	{
		change<PortInfo>(Attribute::port_info, [&](PortInfo &info) {
			edit(info.set(PortInfo::state, PortState::unchanged)
				     .set(PortInfo::physical_state, PhysicalState::unchanged));
		});
	}

	void activate()
	{
		change_port([](PortInfo &info) {
			info.set(PortInfo::lid, own_lid).set(PortInfo::sm_lid, own_lid);
		});
		if (get<PortInfo>(Attribute::port_info).get(PortInfo::state) == PortState::active)
			return;
		for (const PortState state : {PortState::armed, PortState::active})
			change_port([=](PortInfo &info) { info.set(PortInfo::state, state); });
	}

	void await(ibv_event_type type) const
	{
		for (ibv_async_event event{}; event.event_type != type || event.element.port_num != 1;) {
			require(wait_readable(context->async_fd),
				std::string{"no event: "} + ibv_event_type_str(type));
			check_errno(ibv_get_async_event(context.get(), &event) == 0, "read an event");
			ibv_ack_async_event(&event);
		}
	}

	const Owned<ibv_context> context = open_device(device_under_test());

private:
	// By a directed route of no hops.
	template <class T> T ask(Method method, Attribute attribute, const T &value)
	{
		Mad mad = query(ManagementClass::subnet_directed, attribute);
		mad.set(Mad::method, method).set(Mad::data<T>, value);
		mad.set(Mad::directed_slid, permissive_lid).set(Mad::directed_dlid, permissive_lid);
		agent_.send(mad, permissive_lid, raw(smi_qp), 0, patience);
		return agent_.receive().get(Mad::data<T>);
	}

	MadAgent agent_{context.get(), ManagementClass::subnet_directed};
};

class UnmanagedPort : protected Manager, public Loopback {
protected:
	// Once this event is here, so are those of the activation, and no test can take one for its own.
	UnmanagedPort() { ask_clients_to_register(); }

	void ask_clients_to_register()
	{
		change_port([](PortInfo &info) { info.set(PortInfo::client_reregister, true); });
		await(IBV_EVENT_CLIENT_REREGISTER);
	}

	ibv_port_attr attributes() const
	{
		ibv_port_attr found{};
		check(ibv_query_port(context.get(), 1, &found), "query the port");
		return found;
	}

	// The kernel sets the port's IsSM bit while this is open.
	std::ifstream claim_subnet() const
	{
		std::array<char, 64> path{};
		check(-umad_get_issm_path(ibv_get_device_name(context->device), 1, path.data(), path.size()),
		      "find the IsSM device");
		return std::ifstream{path.data()};
	}
};
MARK_SUITE(UnmanagedPort, unmanaged);

TEST_F(UnmanagedPort, AsksClientsToRegisterOnlyWhenTold)
{
	ask_clients_to_register();
	change_port([](PortInfo &) {});
	EXPECT_FALSE(wait_readable(context->async_fd, quiet_time));
}

TEST_F(UnmanagedPort, ReportsANewLid)
{
	for (const u16 lid : {u16{0x0456}, own_lid}) {
		change_port([=](PortInfo &info) { info.set(PortInfo::lid, lid); });
		await(IBV_EVENT_LID_CHANGE);
		EXPECT_EQ(attributes().lid, lid);
	}
}

TEST_F(UnmanagedPort, ReportsANewPkey)
{
	constexpr int index = 5;
	for (const u16 pkey : {0x8123, 0}) {
		change<PkeyBlock>(Attribute::pkey_table,
				  [=](PkeyBlock &table) { table[index] = Be16{pkey}; });
		await(IBV_EVENT_PKEY_CHANGE);
		__be16 found = 0;
		ASSERT_EQ(ibv_query_pkey(context.get(), 1, index, &found), 0);
		EXPECT_EQ(be16toh(found), pkey);
	}
}

TEST_F(UnmanagedPort, TrainsAtEachSpeed)
{
	constexpr u8 no_extended_speed = 30, fdr = 16;
	const PortInfo supported = get<PortInfo>(Attribute::port_info);
	const auto train = [this](u8 speeds, u8 extended_speeds) {
		change_port([=](PortInfo &info) {
			info.set(PortInfo::speed_enabled, speeds)
				.set(PortInfo::extended_speed_enabled, extended_speeds);
			info.set(PortInfo::physical_state, PhysicalState::polling);
		});
		await(IBV_EVENT_PORT_ERR);
		activate();
		await(IBV_EVENT_PORT_ACTIVE);
		EXPECT_EQ(attributes().state, IBV_PORT_ACTIVE);
		return attributes().active_speed;
	};
	const u8 speeds = supported.get(PortInfo::speed_supported);
	const u8 extended_speeds = supported.get(PortInfo::extended_speed_supported);
	for (u8 speed = link_speed::sdr; speed & speeds; speed *= 2)
		EXPECT_EQ(train(2 * speed - 1, extended_speeds ? no_extended_speed : 0), speed);
	EXPECT_EQ(train(speeds, extended_speeds), extended_speeds ? fdr : std::bit_floor(speeds));
}

TEST_F(UnmanagedPort, TakesNewCapabilitiesAndSendsATrap)
{
	constexpr u16 local_changes = 144;
	MadAgent traps{context.get(), ManagementClass::subnet, true};
	const u32 usual = attributes().port_cap_flags;
	std::ifstream claim = claim_subnet();
	EXPECT_EQ(attributes().port_cap_flags, usual | IBV_PORT_SM);
	const Notice notice = traps.receive().get(Mad::data<Notice>);
	EXPECT_EQ(raw(notice.get(Notice::trap)), local_changes);
	EXPECT_EQ(notice.get(Notice::issuer_lid), own_lid);
	claim.close();
	EXPECT_EQ(attributes().port_cap_flags, usual);
}

TEST_F(UnmanagedPort, AnswersWithTheDescriptionThatItWasGiven)
{
	const std::string description = "described by a test";
	std::ofstream{context->device->ibdev_path + std::string{"/node_desc"}} << description;
	EXPECT_EQ(get<NodeDescription>(Attribute::node_description).data(), description);
}

TEST_F(UnmanagedPort, CountsAWrongQkey)
{
	End sender{port, IBV_QPT_UD}, receiver{port, IBV_QPT_UD};
	join(sender, receiver);
	const auto ah = create_ah(port.path_to(port.address));
	const u32 before = attributes().qkey_viol_cntr;
	ASSERT_EQ(receiver.post(receiver.receive(1)), 0);
	for (const u32 qkey : {test_qkey + 1, test_qkey})
		ASSERT_EQ(sender.post(datagram(sender, ah.get(), receiver.qp->qp_num, 2, 8, qkey)), 0);
	ASSERT_TRUE(completes(receiver.cq, 1));
	EXPECT_EQ(attributes().qkey_viol_cntr, before + 1);
}

// The driver builds QP1's packet headers itself. A plain QP shows what it has put there.
TEST_F(UnmanagedPort, Qp1SendsAndReportsLidsInTheRightByteOrder)
{
	MadAgent agent{context.get(), ManagementClass::performance};
	const Mad question = query(ManagementClass::performance, Attribute::class_port_info);
	End witness{port, IBV_QPT_UD};
	connect(witness.qp.get(), to(witness));
	ASSERT_EQ(witness.modify({.qp_state = IBV_QPS_RTS, .qkey = gsi_qkey}, IBV_QP_STATE | IBV_QP_QKEY), 0);
	ASSERT_EQ(witness.post(witness.receive(1)), 0);
	agent.send(question, own_lid, witness.qp->qp_num, gsi_qkey, no_time);
	const ibv_wc arrival = witness.cq.wait();
	EXPECT_EQ(arrival.slid, own_lid);
	EXPECT_EQ(arrival.src_qp, raw(gsi_qp));

	agent.send(question, own_lid, raw(gsi_qp), gsi_qkey, patience);
	EXPECT_EQ(agent.receive().get(Mad::method), Method::get_response);
	EXPECT_EQ(agent.last_source(), own_lid);
}

// The RDMA core keeps this event to itself, and answers from a cache that only the event refreshes.
MARKED_TEST_F(UnmanagedPort, ReportsANewGid, connectx)
{
	constexpr int index = 2;
	constexpr std::chrono::milliseconds pause{10};
	for (const u64 guid : {0x0102030405060708ULL, 0x1112131415161718ULL}) {
		change<GuidBlock>(Attribute::guid_info, [=](GuidBlock &table) { table[index] = Be64{guid}; });
		ibv_gid found{};
		for (auto waited = no_time; be64toh(found.global.interface_id) != guid; waited += pause) {
			ASSERT_LT(waited, patience);
			std::this_thread::sleep_for(pause);
			ASSERT_EQ(ibv_query_gid(context.get(), 1, index, &found), 0);
		}
	}
}

} // namespace
} // namespace ridge::test
