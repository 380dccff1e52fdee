// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What a RoCE port takes from its interface, and what it does otherwise than InfiniBand.
#include <thread>

#include "loopback.hpp"

namespace ridge::test {

namespace {

using namespace std::chrono_literals;

void run(const char *command)
{
	// NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): the tests' own words.
	require(std::system(command) == 0, command);
}

class Roce : public Loopback {
protected:
	template <class Condition> static bool soon(Condition holds)
	{
		const auto limit = std::chrono::steady_clock::now() + patience;
		while (!holds() && std::chrono::steady_clock::now() < limit)
			std::this_thread::sleep_for(50ms);
		return holds();
	}

	ibv_port_attr now() const
	{
		ibv_port_attr attributes{};
		check(ibv_query_port(port.context.get(), port.number, &attributes), "query the port");
		return attributes;
	}

	// Of 203.0.113.1, in the port's newest version.
	std::optional<u8> index_of_test_address() const
	{
		for (int index = 0; index < port.attributes.gid_tbl_len; ++index)
			if (ibv_gid_entry entry{};
			    ibv_query_gid_ex(port.context.get(), port.number, index, &entry, 0) == 0 &&
			    is_ipv4(entry.gid) && entry.gid.raw[12] == 203 &&
			    (entry.gid_type == IBV_GID_TYPE_ROCE_V2) == (port.roce_version == 2))
				return index;
		return std::nullopt;
	}

	bool hears(ibv_event_type type) const
	{
		for (ibv_async_event event{}; wait_readable(port.context->async_fd);) {
			check_errno(ibv_get_async_event(port.context.get(), &event) == 0, "read an event");
			ibv_ack_async_event(&event);
			if (event.event_type == type && event.element.port_num == port.number)
				return true;
		}
		return false;
	}
};

MARK_SUITE(Roce, ethernet);

TEST_F(Roce, NeedsAGrhAndHasNoAlternatePath)
{
	ibv_ah_attr path{.dlid = 1, .port_num = port.number};
	EXPECT_EQ(ibv_create_ah(port.pd.get(), &path), nullptr);

	const End client{port, IBV_QPT_RC}, server{port, IBV_QPT_RC};
	join(client, server);
	EXPECT_NE(client.modify({.alt_ah_attr = port.path_to(port.address), .alt_port_num = 1},
				IBV_QP_ALT_PATH),
		  0);
	EXPECT_EQ(client.query().ah_attr.grh.sgid_index, port.gid_index);
}

TEST_F(Roce, AVlansDatagramsAndConnectionsCarryTheirPriority)
{
	run("ip link add link eth0 name tagged type vlan id 9; ip address add 203.0.113.1/24 dev tagged; ip "
	    "link set tagged up");
	ASSERT_TRUE(soon([&] { return index_of_test_address().has_value(); }));
	const Port tagged{device_under_test(), port.number, index_of_test_address()};
	ibv_ah_attr path = tagged.path_to(tagged.address);
	path.sl = 5;

	End client{tagged, IBV_QPT_RC}, server{tagged, IBV_QPT_RC};
	connect(client.qp.get(), {.path = path, .peer_qp = server.qp->qp_num});
	connect(server.qp.get(), {.path = path, .peer_qp = client.qp->qp_num});
	ASSERT_EQ(server.post(server.receive(1)), 0);
	ASSERT_EQ(client.post(client.request(IBV_WR_SEND, 2)), 0);
	EXPECT_EQ(server.cq.wait().sl, 5);
	EXPECT_EQ(client.query().ah_attr.sl, 5);
	EXPECT_TRUE(completes(client.cq, 2));

	// Without its address the connection can only fail, and must be able to end.
	run("ip link delete tagged");
	ASSERT_TRUE(soon([&] { return !index_of_test_address(); }));
	ASSERT_EQ(client.post(client.request(IBV_WR_RDMA_WRITE, 3, server.memory)), 0);
	enter_state(client.qp.get(), IBV_QPS_ERR);
	EXPECT_NE(client.cq.wait().status, IBV_WC_SUCCESS);
}

// Under stock it does too, but the card's GIDs then have other indices than the core's, and datagrams are
// lost.
MARKED_TEST_F(Roce, AConnectionOutlivesItsPortsMac, ridge_module)
{
	End client{port, IBV_QPT_RC}, server{port, IBV_QPT_RC};
	join(client, server);
	run("cat /sys/class/net/eth0/address >/tmp/mac; ip link set eth0 address 02:00:00:00:00:77");
	ASSERT_EQ(client.post(client.request(IBV_WR_RDMA_WRITE, 1, server.memory)), 0);
	EXPECT_TRUE(completes(client.cq, 1));
	run("ip link set eth0 address $(cat /tmp/mac)");
}

TEST_F(Roce, AQpCanBeSparedItsOwnMulticast)
{
	End spared{port, IBV_QPT_UD}, other{port, IBV_QPT_UD};
	ibv_qp_init_attr_ex attributes{.send_cq = spared.cq.cq.get(),
				       .recv_cq = spared.cq.cq.get(),
				       .cap = {1, 1, 1, 1},
				       .qp_type = IBV_QPT_UD,
				       .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS,
				       .pd = port.pd.get(),
				       .create_flags = IBV_QP_CREATE_BLOCK_SELF_MCAST_LB};
	spared.qp = own(ibv_create_qp_ex(port.context.get(), &attributes), "create a QP");
	join(spared, other);

	const PortAddress group = port.group({{0xff, 0x0e, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3}});
	const auto ah = create_ah(port.path_to(group));
	for (End *end : {&spared, &other}) {
		ASSERT_EQ(ibv_attach_mcast(end->qp.get(), &group.gid, 0), 0);
		ASSERT_EQ(end->post(end->receive(1)), 0);
	}
	ASSERT_EQ(spared.post(datagram(spared, ah.get(), 0xffffff, 2)), 0);
	EXPECT_TRUE(completes(spared.cq, 2));
	EXPECT_TRUE(completes(other.cq, 1));
	EXPECT_TRUE(stays_empty(spared.cq));
	for (const End *end : {&spared, &other})
		EXPECT_EQ(ibv_detach_mcast(end->qp.get(), &group.gid, 0), 0);
}

// The stock module tells of the link before its port's state has followed.
MARKED_TEST_F(Roce, ThePortFollowsItsInterface, ridge_module)
{
	run("ip link set eth0 down");
	ASSERT_TRUE(hears(IBV_EVENT_PORT_ERR));
	EXPECT_EQ(now().state, IBV_PORT_DOWN);
	for (const auto &[command, mtu] : {std::pair{"ip link set eth0 mtu 4192", IBV_MTU_4096},
					   {"ip link set eth0 mtu 4191", IBV_MTU_2048},
					   {"ip link set eth0 mtu 1500", IBV_MTU_1024}}) {
		run(command);
		EXPECT_EQ(now().active_mtu, mtu);
	}
	run("ip link set eth0 up");
	ASSERT_TRUE(hears(IBV_EVENT_PORT_ACTIVE));
	EXPECT_EQ(now().state, IBV_PORT_ACTIVE);
	EXPECT_TRUE(soon([] { return is_ipv4(Port{device_under_test()}.address.gid); }));
}

} // namespace

} // namespace ridge::test
