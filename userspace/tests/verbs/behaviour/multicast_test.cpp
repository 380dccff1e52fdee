// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The hash chains that the kernel keeps in the card's multicast table.
#include <algorithm>
#include <numeric>
#include <random>

#include "loopback.hpp"

namespace ridge::test {
namespace {

class MulticastTable : public Loopback {
protected:
	// The table has 4096 buckets, so under any fair hash about twenty pairs of these collide.
	static constexpr u32 group_count = 400;
	static constexpr u32 multicast_qp = 0xffffff;

	MulticastTable()
	{
		join(sender, receiver);
		for (PortAddress &group : groups) {
			std::ranges::generate(group.gid.raw, std::ref(random));
			group.gid.raw[0] = 0xff;
			group = port.group(group.gid);
		}
	}

	int attach(u32 group)
	{
		return ibv_attach_mcast(receiver.qp.get(), &groups[group].gid, groups[group].lid);
	}
	int detach(u32 group)
	{
		return ibv_detach_mcast(receiver.qp.get(), &groups[group].gid, groups[group].lid);
	}

	// A datagram's length says which group it was sent to.
	void send_to(u32 group)
	{
		const auto ah = create_ah(port.path_to(groups[group], true));
		ASSERT_EQ(sender.post(datagram(sender, ah.get(), multicast_qp, group, group + 1)), 0);
		ASSERT_TRUE(completes(sender.cq, group));
	}
	u32 next_arrival() const { return receiver.cq.wait().byte_len - sizeof(ibv_grh) - 1; }

	std::mt19937 random{1}; // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat.
	std::array<PortAddress, group_count> groups{};
	End sender{port, IBV_QPT_UD};
	End receiver{port, IBV_QPT_UD};
};

TEST_F(MulticastTable, KeepsCollidingGroupsApart)
{
	std::vector<u32> order(group_count);
	std::iota(order.begin(), order.end(), 0);
	for (const u32 group : order)
		ASSERT_EQ(attach(group), 0);
	std::ranges::shuffle(order, random);

	const auto stays = [](u32 group) { return group % 2 == 0; };
	for (const u32 group : order)
		ASSERT_EQ(stays(group) ? 0 : detach(group), 0);

	ASSERT_EQ(receiver.post(receiver.receive(0)), 0);
	for (const u32 group : order) {
		ASSERT_NO_FATAL_FAILURE(send_to(group));
		if (!stays(group))
			continue;
		ASSERT_EQ(next_arrival(), group);
		ASSERT_EQ(receiver.post(receiver.receive(0)), 0);
	}
	EXPECT_TRUE(stays_empty(receiver.cq));

	for (const u32 group : order)
		EXPECT_EQ(stays(group) ? detach(group) : 0, 0);
}

} // namespace
} // namespace ridge::test
