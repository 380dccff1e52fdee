// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The card fails, or goes away, under kernel consumers and processes that have work outstanding.
#include <csignal>
#include <deque>

#include <sys/wait.h>

#include "holder.hpp"
#include "patient.hpp"

namespace ridge::test {
namespace {

using testing::IsSubstring;

struct Injury {
	const char *name;
	std::vector<const char *> requests;
	const char *diagnosis;
	bool answers = true; // Whether the card can be reset.
	Markers markers;
};

const Injury injuries[] = {
	{"HungCommand", {"hang times=all"}, "command timeout"},
	{"LateCommand", {"late ms=600000 times=all"}, "command timeout"},
	{"StuckGoBit", {"stuck-go"}, "stuck go bit"},
	{"RefusedTeardown", {"fail on=HW2SW_CQ"}, "teardown refused: HW2SW_CQ"},
	{"CatastrophicError", {"catastrophic alive=1"}, "catastrophic error", true, {marker::quick}},
	{"EqOverflow", {"eq-overflow"}, "event queue overflow"},
	{"UnreadableRegisters", {"all-ones bars=1"}, "registers read all ones"},
	{"OffTheBus", {"all-ones"}, "registers read all ones", false},
	{"FailedReset", {"reset-fails", "catastrophic alive=1"}, "catastrophic error", false},
	{"NonFatalAer", {"aer"}, "PCI error: non-fatal"},
	{"FatalAer", {"aer fatal=1"}, "PCI error: fatal", false},
	{"LostMsiX", {"lose-msix"}, "command timeout"},
};

class Fault : public Patient, public testing::WithParamInterface<Injury> {
protected:
	void inflict()
	{
		for (const std::string request : GetParam().requests)
			if (request.starts_with("aer"))
				run("lab-fault " + request + " card=" + std::to_string(index));
			else
				card.ask(request);
	}
};
MARK_SUITE(Fault, restart);

TEST_P(Fault, CostsOneRestartAndLosesNoRequest)
{
	const Injury &injury = GetParam();
	const u64 resets = card.get("resets");
	std::optional<Holder> holder{device};
	// A timeout for each of these would outlast the test's patience.
	std::deque<Owned<ibv_cq>> idle(24);
	for (auto &cq : idle)
		cq = own(ibv_create_cq(holder->port.context.get(), 1, nullptr, nullptr, 0), "create a CQ");
	auto racing = in_kernel("posts_race_with_the_cards_death");
	auto draining = in_kernel("the_core_drains_a_dead_qp");
	auto sharing = in_kernel("a_dead_qp_on_an_srq_reaches_its_last_wqe");
	wait_for_kernel_cases(3);

	const auto start = std::chrono::steady_clock::now();
	inflict();
	auto destroying = std::async(std::launch::async, [&] { idle.clear(); });
	ASSERT_TRUE(wait_readable(holder->end.cq.channel->fd));
	EXPECT_TRUE(!injury.answers || card.get("resets") > resets);
	holder->expect_everything_flushed();
	EXPECT_EQ(holder->port.next_event().event_type, IBV_EVENT_DEVICE_FATAL);
	destroying.get();
	EXPECT_EQ(racing.get(), 0);
	EXPECT_EQ(draining.get(), 0);
	EXPECT_EQ(sharing.get(), 0);
	EXPECT_LT(std::chrono::steady_clock::now() - start, patience);

	if (!injury.answers)
		card.ask("clear");
	wait_until("the device is back", [&] { return logged(", firmware ") == 1; });
	holder.reset();
	wait_for_active_port();
	expect_traffic();
	expect_ip_traffic();
	EXPECT_EQ(logged("stopping the card"), 1);
	EXPECT_EQ(logged(std::string{"stopping the card: "} + injury.diagnosis), 1);
	EXPECT_EQ(logged("MSI-X interrupts do not arrive"), injury.name == std::string{"LostMsiX"});
	EXPECT_PRED_FORMAT2(IsSubstring, "state healthy", health("show"));
}

INSTANTIATE_TEST_SUITE_P(Each, Fault, testing::ValuesIn(injuries), marked_by_value);

using Administrator = Patient;

TEST_F(Administrator, CanKeepAFailedCardDownAndInspectIt)
{
	health("set", "auto_recover false");
	health("dump clear");
	{
		Holder holder{device};
		card.ask("catastrophic");
		EXPECT_TRUE(holder.end.cq.take_event());
		const auto state = card.state("bus_master phase commands");
		EXPECT_EQ(state.at("bus_master") + state.at("phase"), 0);
		EXPECT_EQ(holder.port.next_event().event_type, IBV_EVENT_DEVICE_FATAL);

		ibv_qp *qp = holder.end.qp.get();
		enter_state(qp, IBV_QPS_ERR);
		holder.expect_everything_flushed();
		enter_state(qp, IBV_QPS_RESET);
		EXPECT_EQ(holder.end.post(holder.end.request(IBV_WR_SEND, 0)), EINVAL);
		EXPECT_EQ(ibv_create_cq(holder.port.context.get(), 1, nullptr, nullptr, 0), nullptr);
		EXPECT_EQ(errno, EIO);

		wait_until("the failure is reported",
			   [&] { return health("show").find("state error") != std::string::npos; });
		const std::string dump = health("dump show");
		EXPECT_PRED_FORMAT2(IsSubstring, "catastrophic error", dump);
		EXPECT_PRED_FORMAT2(IsSubstring, "05000000", dump);
		EXPECT_FALSE(wait_readable(holder.port.context->async_fd, quiet_time));
		EXPECT_EQ(ibv_destroy_qp(holder.end.qp.release()), 0);
		EXPECT_EQ(card.get("commands"), state.at("commands"));
	}
	health("set", "auto_recover true");
	restart_by([&] { health("recover"); });
	expect_traffic();
}

TEST_F(Administrator, IsToldIfNoInterruptArrives)
{
	ASSERT_EQ(unbind(), 0);
	card.ask("lose-msix");
	card.ask("lose-intx");
	EXPECT_EQ(bind(), ETIMEDOUT);
	EXPECT_EQ(logged("MSI-X interrupts do not arrive"), 1);
	EXPECT_EQ(logged("INTx interrupts do not arrive"), 1);
	EXPECT_EQ(card.get("bus_master"), 0);
	card.ask("clear");
	EXPECT_EQ(bind(), 0);
}

TEST_F(Administrator, CanBindACardThatWasLeftRunning)
{
	ASSERT_EQ(unbind(), 0);
	card.ask("left-running");
	ASSERT_EQ(bind(), 0);
	EXPECT_EQ(card.get("stale_dma"), 0);
	wait_for_active_port();
	expect_traffic();
}

class StoppedProcess : public Patient {
protected:
	void survives(const std::function<int()> &removal)
	{
		Child child{[&](const auto &ready) {
			Holder holder{device};
			ready();
			raise(SIGSTOP);
			holder.expect_everything_flushed();
			EXPECT_EQ(holder.port.next_event().event_type, IBV_EVENT_DEVICE_FATAL);
		}};
		ASSERT_TRUE(WIFSTOPPED(child.wait()));
		EXPECT_EQ(removal(), 0);
		const auto state = card.state("bus_master phase mmio_writes");
		EXPECT_EQ(state.at("bus_master") + state.at("phase"), 0);

		child.send(SIGCONT);
		EXPECT_EQ(child.wait(), 0);
		EXPECT_EQ(card.get("mmio_writes"), state.at("mmio_writes"));
	}
};

TEST_F(StoppedProcess, DoesNotHoldUpUnbinding)
{
	survives([&] { return unbind(); });
	EXPECT_EQ(bind(), 0);
}

TEST_F(StoppedProcess, DoesNotHoldUpUnbindingADeadCard)
{
	survives([&] {
		card.ask("hang times=all");
		return unbind();
	});
	EXPECT_EQ(logged("stopping the card: command timeout"), 1);
	EXPECT_EQ(bind(), 0);
}

TEST_F(StoppedProcess, DoesNotHoldUpPciRemoval)
{
	const std::string function = "/sys/bus/pci/devices/" + address;
	const std::string bus = "/sys/class/pci_bus/" + address.substr(0, address.rfind(':'));
	survives([&] { return write_file(function + "/remove", "1"); });
	EXPECT_EQ(write_file(bus + "/rescan", "1"), 0);
	wait_for_active_port();
}

using Garbage = Patient;

TEST_F(Garbage, IsLoggedAndSurvived)
{
	Holder holder{device};
	const std::pair<const char *, const char *> oddities[] = {
		{"type=command number=4660", "no command is waiting for token 0x1234"},
		{"type=qp_fatal number=11259375", "event 0x5 is for 0xabcdef, which does not exist"},
		{"type=126", "unhandled event 0x7e"},
	};
	// A flood of one kind, on this card or another, silences no other kind.
	for (const auto &oddity : oddities)
		card.ask(std::string{"event count=30 "} + oddity.first);
	expect_traffic();
	for (const auto &[event, complaint] : oddities) {
		EXPECT_GT(logged(complaint), 0) << event;
		EXPECT_LT(logged(complaint), 30) << event;
	}
	card.ask("garbage count=100 seed=" + std::to_string(test_seed()));
	expect_traffic();
	EXPECT_EQ(logged("stopping the card"), 0);

	// Some of it will have passed for news about real objects.
	EXPECT_EQ(unbind(), 0);
	EXPECT_EQ(bind(), 0);
}

} // namespace
} // namespace ridge::test
