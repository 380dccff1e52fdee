// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The card that a fault test is about, as the guest and the model see it.
//
// RIDGE_TEST_CARD is its place among the guest's cards, and RIDGE_TEST_SEED decides the random choices.
// RIDGE_TEST_FIRST_STEP makes a sweep of probe or removal start there, to repeat a failure.
// Nothing else may use the card. Failing an allocation takes the debug kernel, which also counts the DMA
// mappings of all cards together.
#pragma once

#include <random>

#include "lab_fault.hpp"
#include "markers/markers.hpp"
#include "support/verbs.hpp"

namespace ridge::test {

using Holdings = lab::Card::State;

u64 setting(const char *name, u64 usual);
std::string read_file(const std::string &path);
// Gives 0 or an errno value.
int write_file(const std::string &path, const std::string &text);
// The number that follows a word, as in /proc/meminfo.
u64 number_after(const std::string &word, const std::string &path);

// What the kernel has logged since this was made, or since the last call.
class KernelLog {
public:
	KernelLog();
	KernelLog(const KernelLog &) = delete;
	KernelLog &operator=(const KernelLog &) = delete;
	~KernelLog() { close(file_); }

	std::string take() const;

private:
	int file_;
};

// Runs an action with its nth step of some kind failing. False if it has fewer.
using Fault = std::function<bool(u32 nth, const std::function<void()> &action)>;

void prepare_failures();
// The same, but only for the allocations that the driver makes, directly or through a few calls. The core
// makes thousands for a new device.
void count_only_the_driver();
// Or for those that code in this range makes.
void count_only_calls_from(u64 start, u64 end);
// A Fault whose steps are allocations, and copies to or from user space.
bool with_nth_failing(u32 nth, const std::function<void()> &action);

class Subject : public testing::Test {
protected:
	Subject();
	void TearDown() override { card.ask("clear"); }

	// Empty while the card has no RDMA device.
	std::string device_name() const;
	// Waits for the device if the card is being restarted.
	Owned<ibv_context> open();
	// All that a leak could add to: the card's objects and memory, pinned pages and DMA mappings.
	Holdings holdings();
	// Whether the model's fault struck during the action.
	bool with_fault(const std::string &request, const std::function<void()> &action);
	Fault failing_commands();
	// From the driver that had the card when the first test began.
	int bind() const { return write_file(driver() + "/bind", address); }
	int unbind() const { return write_file(driver() + "/unbind", address); }
	u64 below(u64 limit) { return random() % limit; }

	int index;
	lab::Card card{index};
	std::string address; // on the PCI bus
	std::mt19937_64 random;

private:
	const std::string &driver() const;

	std::shared_ptr<ibv_device *> devices_;
	ibv_device *device_ = nullptr;
};

} // namespace ridge::test
