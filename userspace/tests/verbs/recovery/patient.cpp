// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "patient.hpp"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include <arpa/inet.h>
#include <sys/wait.h>

namespace ridge::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr char consumer_file[] = "/proc/ridge-consumer";

std::string first_word(const std::string &path)
{
	std::string word;
	std::ifstream{path} >> word;
	return word;
}

// The device's name holds only until a test unbinds it, so this is looked up once.
const std::string &pci_address()
{
	static const std::string address =
		fs::canonical("/sys/class/infiniband/" + device_under_test() + "/device").filename();
	return address;
}

// Card N is alone on bus N + 1.
int card_index()
{
	return std::stoi(pci_address().substr(sizeof("0000"), 2), nullptr, 16) - 1;
}

std::string first_link_of(const std::string &device)
{
	const std::string links = "/sys/class/infiniband/" + device + "/device/net";
	std::string link;
	wait_until(device + " has an interface", [&] {
		std::error_code not_yet;
		for (const auto &entry : fs::directory_iterator{links, not_yet})
			if (first_word(entry.path() / "dev_port") == "0")
				link = entry.path().filename();
		return !link.empty();
	});
	return link;
}

struct Socket {
	explicit Socket(const std::string &link) : fd(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0))
	{
		check_errno(setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, link.c_str(), link.size()) == 0,
			    "bind a socket to a link");
	}
	Socket(const Socket &) = delete;
	~Socket() { close(fd); }

	int fd;
};

} // namespace

void wait_until(const std::string &what, const std::function<bool()> &is_so)
{
	const auto deadline = std::chrono::steady_clock::now() + 3 * patience;
	while (!is_so()) {
		require(std::chrono::steady_clock::now() < deadline, "gave up waiting until " + what);
		std::this_thread::sleep_for(500ms);
	}
}

std::string run(const std::string &command)
{
	FILE *pipe = popen(command.c_str(), "re");
	check_errno(pipe != nullptr, "start a shell");
	std::string output;
	for (int letter = 0; (letter = fgetc(pipe)) != EOF;)
		output += static_cast<char>(letter);
	require(pclose(pipe) == 0, command + " failed: " + output);
	return output;
}

int write_file(const std::string &path, const std::string &text)
{
	const int fd = open(path.c_str(), O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return errno;
	const int error = write(fd, text.data(), text.size()) < 0 ? errno : 0;
	close(fd);
	return error;
}

u64 number_after(const std::string &word, const std::string &path)
{
	std::ifstream file{path};
	for (std::string found; file >> found && found != word;)
		continue;
	u64 number = 0;
	require(bool{file >> number}, path + " has no " + word);
	return number;
}

u32 test_seed()
{
	const char *seed = std::getenv("RIDGE_TEST_SEED");
	return seed ? parse_number(seed, ~0U) : 1;
}

Child::Child(const std::function<void(const std::function<void()> &)> &body)
{
	int ends[2];
	check_errno(pipe2(ends, O_CLOEXEC) == 0, "make a pipe");
	fflush(nullptr);
	pid_ = fork();
	check_errno(pid_ >= 0, "fork");
	if (pid_ == 0) {
		try {
			body([&] { check_errno(write(ends[1], "", 1) == 1, "report to the parent"); });
		} catch (const std::exception &error) {
			ADD_FAILURE() << error.what();
		}
		fflush(nullptr);
		_exit(testing::Test::HasFailure());
	}
	close(ends[1]);
	char ready = 0;
	EXPECT_EQ(read(ends[0], &ready, 1), 1);
	close(ends[0]);
}

Child::~Child()
{
	if (pid_ == 0)
		return;
	send(SIGKILL);
	wait();
}

void Child::send(int signal) const
{
	EXPECT_TRUE(pid_ > 0 && kill(pid_, signal) == 0);
}

int Child::wait()
{
	int status = -1;
	waitpid(pid_, &status, WUNTRACED);
	if (!WIFSTOPPED(status))
		pid_ = 0;
	return status;
}

Patient::Patient()
	: address(pci_address()), index(card_index()),
	  kernel_log_(open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC))
{
	check_errno(lseek(kernel_log_, 0, SEEK_END) >= 0, "follow the kernel's log");
	wait_for_active_port();
}

Patient::~Patient()
{
	close(kernel_log_);
	EXPECT_NO_THROW(card.ask("clear"));
}

void Patient::wait_for_active_port()
{
	wait_until(address + " has an active port", [&] {
		std::error_code not_yet;
		const fs::directory_iterator found{"/sys/bus/pci/devices/" + address + "/infiniband",
						   not_yet};
		if (found == end(found))
			return false;
		device = found->path().filename();
		return first_word(found->path() / "ports/1/state") == "4:";
	});
}

// A port can be active while the device's clients are still being added. The log's line comes after them.
void Patient::restart_by(const std::function<void()> &cause)
{
	const std::size_t starts = logged(", firmware ");
	cause();
	wait_until("the device is back", [&] { return logged(", firmware ") > starts; });
	wait_for_active_port();
}

void Patient::expect_traffic() const
{
	const Port port{device};
	End end{port, IBV_QPT_RC};
	connect(end.qp.get(), {.path = port.path_to(port.address), .peer_qp = end.qp->qp_num});
	const Memory target{port.pd.get(), page_size};
	std::ranges::fill(end.memory.bytes, 0x5a);
	ASSERT_EQ(end.post(end.request(IBV_WR_RDMA_WRITE, 1, target, 0, page_size)), 0);
	EXPECT_TRUE(completes(end.cq, 1));
	EXPECT_EQ(std::ranges::count(target.bytes, 0x5a), page_size);
}

// Both ends are this host's, so each socket is tied to its link. Address resolution tries the way back.
void Patient::expect_ip_traffic() const
{
	const std::string link = first_link_of(device);
	for (const char *setting : {"accept_local", "arp_ignore"})
		check(write_file(std::string{"/proc/sys/net/ipv4/conf/all/"} + setting, "1"), "set IPv4 up");
	run("ip -batch - <<END\naddress replace 192.0.2." + std::to_string(100 + index) + "/24 dev " + link +
	    "\nlink set " + link + " up\nEND");

	const Socket sender{link}, receiver{first_link_of("mlx4_0")};
	const sockaddr_in peer{AF_INET, htons(18600 + index), {inet_addr("192.0.2.1")}};
	const auto *name = reinterpret_cast<const sockaddr *>(&peer);
	check_errno(::bind(receiver.fd, name, sizeof(peer)) == 0, "bind a socket");
	wait_until("a datagram crosses " + link, [&] {
		sendto(sender.fd, "", 1, MSG_DONTWAIT, name, sizeof(peer));
		return wait_readable(receiver.fd, 500ms);
	});
	EXPECT_NE(first_word("/sys/class/net/" + link + "/statistics/rx_packets"), "0");
}

std::string Patient::health(const std::string &verb, const std::string &settings) const
{
	return run("exec devlink health " + verb + " pci/" + address + " reporter fw_fatal " + settings);
}

std::future<int> Patient::in_kernel(const std::string &name) const
{
	return std::async(std::launch::async, write_file, consumer_file, name + " " + device);
}

void Patient::wait_for_kernel_cases(std::size_t count) const
{
	wait_until("the kernel's cases are ready", [&] {
		std::ifstream waiting{consumer_file};
		return std::count(std::istream_iterator<std::string>{waiting}, {}, device) ==
		       static_cast<long>(count);
	});
}

std::size_t Patient::logged(const std::string &text)
{
	char record[8192];
	for (ssize_t size = 0; (size = read(kernel_log_, record, sizeof(record))) > 0 || errno == EPIPE;)
		log_lines_.emplace_back(record, std::max<ssize_t>(size, 0));
	return std::ranges::count_if(log_lines_, [&](const std::string &line) {
		return line.find(text, line.find(address + ": ")) != std::string::npos;
	});
}

} // namespace ridge::test
