// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What is done when a card starts, and has to come out right again when it is moved, reset or restarted.
#include <filesystem>

#include "holder.hpp"
#include "patient.hpp"
#include "ridge/hw/connectx/port.hpp"

namespace ridge::test {
namespace {

using SecondTime = Patient;

// As a container runtime does. It needs ib_core.netns_mode=0.
MARKED_TEST_F(SecondTime, AContainerGetsTheDeviceAndGivesItBack, quick)
{
	const std::string pod = "pod" + std::to_string(index);
	const u64 resets = card.get("resets");
	{
		Holder holder{device};
		run("ip netns add " + pod + " && rdma dev set " + device + " netns " + pod);
		holder.expect_everything_flushed();
		EXPECT_EQ(holder.port.next_event().event_type, IBV_EVENT_DEVICE_FATAL);
	}
	EXPECT_FALSE(std::filesystem::exists("/sys/class/infiniband/" + device));
	run("ip netns exec " + pod + " ibv_devinfo -d " + device + " && ip netns delete " + pod);

	wait_for_active_port();
	expect_traffic();
	expect_ip_traffic();
	EXPECT_EQ(card.get("resets"), resets);
}

TEST_F(SecondTime, AResetThroughSysfsIsAnOrderlyRestart)
{
	const u64 unclean = card.get("unclean_resets");
	restart_by([&] {
		Holder holder{device};
		check(write_file("/sys/bus/pci/devices/" + address + "/reset", "1"), "reset the card");
		holder.expect_everything_flushed();
	});
	expect_traffic();
	EXPECT_EQ(logged("stopping the card"), 0);
	EXPECT_EQ(card.get("unclean_resets"), unclean);
}

MARKED_TEST_F(SecondTime, ANameIsNoFormat, quick)
{
	const std::string usual = device, odd = "ib%04x%s" + std::to_string(index);
	run("rdma dev set " + usual + " name " + odd);
	crash();
	EXPECT_EQ(device, odd);
	const bool is_ethernet =
		run("cat /sys/class/infiniband/" + odd + "/ports/1/link_layer") == "Ethernet\n";
	EXPECT_PRED_FORMAT2(testing::IsSubstring,
			    is_ethernet ? "type eth netdev " : "type ib ibdev " + device,
			    run("devlink port show pci/" + address + "/1"));
	run("rdma dev set " + device + " name " + usual);
}

MARKED_TEST_F(SecondTime, APortKeepsItsType, connectx)
{
	using hw::connectx::PortLimits;
	constexpr u32 prefers_ethernet = PortLimits::supported.encode(hw::connectx::PortType::either) |
					 PortLimits::suggests_ethernet.encode(true);
	// A port that senses would find InfiniBand again.
	constexpr u32 changed = prefers_ethernet | PortLimits::sense_by_default.encode(true);
	const u64 fired = card.get("faults_fired");
	card.ask("corrupt on=QUERY_PORT times=all offset=0 value=" + std::to_string(prefers_ethernet) +
		 " mask=" + std::to_string(changed));
	crash();
	EXPECT_GE(card.get("faults_fired"), fired + 3);
	expect_traffic();
}

} // namespace
} // namespace ridge::test
