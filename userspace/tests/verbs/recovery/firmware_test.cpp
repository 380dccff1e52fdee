// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What the firmware may say without harm, and what it is never told.
#include "patient.hpp"

namespace ridge::test {
namespace {

using testing::IsNotSubstring;
using testing::IsSubstring;

class Firmware : public Patient {
protected:
	std::string symptoms() const
	{
		return run("devlink health diagnose pci/" + address + " reporter hardware");
	}

	bool is_sent(const std::string &command, const std::function<void()> &action)
	{
		const u64 fired = card.get("faults_fired");
		card.ask("late ms=1 on=" + command);
		action();
		card.ask("clear");
		return card.get("faults_fired") > fired;
	}
};

MARKED_TEST_F(Firmware, MayKeepARegionThatItSaysHasWindows, quick)
{
	const Port port{device};
	Memory memory{port.pd.get(), page_size};
	const u64 regions = card.get("mpts");
	card.ask("fail on=HW2SW_MPT status=33 times=2");
	for (int attempt = 0; attempt < 2; ++attempt)
		ASSERT_EQ(ibv_dereg_mr(memory.region.get()), EBUSY);
	EXPECT_EQ(card.get("mpts"), regions);
	EXPECT_EQ(ibv_dereg_mr(memory.region.release()), 0);
	EXPECT_EQ(card.get("mpts"), regions - 1);
	EXPECT_EQ(logged("stopping the card"), 0);
}

// Nobody is left to try again.
TEST_F(Firmware, IsFencedIfItKeepsTheRegionOfAProcessThatHasEnded)
{
	Child child{[&](const auto &ready) {
		const Port port{device};
		const Memory memory{port.pd.get(), page_size};
		card.ask("fail on=HW2SW_MPT status=33");
		ready();
		_exit(0);
	}};
	EXPECT_EQ(child.wait(), 0);
	wait_until("the device is back", [&] { return logged(", firmware ") == 1; });
	EXPECT_EQ(logged("stopping the card: teardown refused: HW2SW_MPT"), 1);
}

MARKED_TEST_F(Firmware, KeepsAProcessesDoorbellRecordsUntilItCloses, quick)
{
	const u64 pages = card.get("icm_pages");
	{
		const Port port{device};
		EXPECT_FALSE(is_sent("UNMAP_ICM", [&] { Cq{port, 1}; }));
		EXPECT_FALSE(is_sent("MAP_ICM", [&] { Cq{port, 1}; }));
	}
	EXPECT_EQ(card.get("icm_pages"), pages);
}

MARKED_TEST_F(Firmware, ReportsHeatInDegrees, connectx, quick)
{
	card.ask("event type=27 number=6881388");
	wait_until("it is logged",
		   [&] { return logged("overheats: 105 degrees Celsius, with a limit of 108"); });
	EXPECT_PRED_FORMAT2(IsSubstring, "overheated_celsius: 105", symptoms());
}

MARKED_TEST_F(Firmware, ReportsCablesInWords, connectx)
{
	card.ask("event type=62 subtype=1 number=1");
	card.ask("event type=62 subtype=2 number=0");
	wait_until("they are logged", [&] { return logged(" the cable is not supported"); });
	EXPECT_EQ(logged("port 1: the cable is bad"), 1);
	EXPECT_PRED_FORMAT2(IsSubstring, "cable: the cable is not supported port1_cable: the cable is bad",
			    symptoms());

	// The link comes up again.
	restart_by([&] { check(write_file("/sys/bus/pci/devices/" + address + "/reset", "1"), "reset it"); });
	EXPECT_PRED_FORMAT2(IsNotSubstring, "cable", symptoms());
}

} // namespace
} // namespace ridge::test
