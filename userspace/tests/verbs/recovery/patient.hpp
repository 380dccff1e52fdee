// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The card that these tests do harm to, which RIDGE_TEST_DEVICE names. Several can be tested at once.
// Another, mlx4_0, must have the address 192.0.2.1 and any subnet manager. ridge_consumer must be loaded.
#pragma once

#include <functional>
#include <future>

#include "behaviour/loopback.hpp"
#include "lab_fault.hpp"

namespace ridge::test {

void wait_until(const std::string &what, const std::function<bool()> &is_so);
// The output of a shell command that must succeed.
std::string run(const std::string &command);
// Returns an errno value.
int write_file(const std::string &path, const std::string &text);
// The number that follows a word, as in /proc/meminfo.
u64 number_after(const std::string &word, const std::string &path);
// RIDGE_TEST_SEED, or 1.
u32 test_seed();

// A process that ends with the test at the latest.
class Child {
public:
	// Returns once `body` has called its argument.
	explicit Child(const std::function<void(const std::function<void()> &ready)> &body);
	Child(const Child &) = delete;
	~Child();

	void send(int signal) const;
	// As waitpid() gives it, when the process stops or ends.
	int wait();

private:
	pid_t pid_;
};

class Patient : public testing::Test {
protected:
	Patient();
	~Patient() override;

	// Also finds the device's name, which it may have swapped with another card's when both were bound.
	void wait_for_active_port();
	// These wait for the device's return.
	void restart_by(const std::function<void()> &cause);
	void crash()
	{
		restart_by([this] { card.ask("catastrophic alive=1"); });
	}
	void expect_traffic() const;
	void expect_ip_traffic() const;

	int bind() const { return write_file("/sys/bus/pci/drivers/ib_ridge/bind", address); }
	int unbind() const { return write_file("/sys/bus/pci/drivers/ib_ridge/unbind", address); }
	std::string health(const std::string &verb, const std::string &settings = {}) const;

	// Runs a case of ridge_consumer. The result is an errno value.
	std::future<int> in_kernel(const std::string &name) const;
	void wait_for_kernel_cases(std::size_t count) const;
	// How many of the card's log lines since the test began have this text.
	std::size_t logged(const std::string &text);

	std::string device;
	const std::string address;
	const int index; // among the guest's cards
	lab::Card card{index};

private:
	int kernel_log_;
	std::vector<std::string> log_lines_;
};

} // namespace ridge::test
