// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "faults/subject.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <sstream>
#include <thread>

namespace ridge::test {

namespace {

void set_for_all_failures(const char *knob, const std::string &value)
{
	for (const char *kind : {"failslab", "fail_page_alloc", "fail_usercopy"})
		check(write_file(std::filesystem::path{"/sys/kernel/debug"} / kind / knob, value),
		      "set up fault injection");
}

// A device that is about to go still opens. An Ethernet port is described without asking the card.
bool answers(ibv_context *context)
{
	ibv_port_attr port{};
	return ibv_query_port(context, 1, &port) == 0 &&
	       (port.link_layer != IBV_LINK_LAYER_ETHERNET ||
		Owned<ibv_cq>{ibv_create_cq(context, 1, nullptr, nullptr, 0)});
}

void spare_calls_from(const std::string &function)
{
	std::map<u64, std::string> symbols;
	std::istringstream lines{read_file("/proc/kallsyms")};
	for (std::string address, kind, name, rest; lines >> address >> kind >> name; getline(lines, rest))
		symbols[std::stoull(address, nullptr, 16)] = name;
	const auto found = std::ranges::find(symbols, function, &decltype(symbols)::value_type::second);
	require(found != symbols.end(), "the kernel has no " + function);
	set_for_all_failures("reject-start", std::to_string(found->first));
	set_for_all_failures("reject-end", std::to_string(std::next(found)->first));
}

} // namespace

u64 setting(const char *name, u64 usual)
{
	const char *text = std::getenv(name);
	return text ? parse_number(text, ~u64{0}) : usual;
}

std::string read_file(const std::string &path)
{
	const int file = ::open(path.c_str(), O_RDONLY);
	check_errno(file >= 0, ("read " + path).c_str());
	std::string text;
	std::array<char, page_size> part{};
	for (ssize_t size; (size = read(file, part.data(), part.size())) > 0;)
		text.append(part.data(), size);
	close(file);
	return text;
}

int write_file(const std::string &path, const std::string &text)
{
	const int file = ::open(path.c_str(), O_WRONLY);
	if (file < 0)
		return errno;
	const int error = write(file, text.data(), text.size()) < 0 ? errno : 0;
	close(file);
	return error;
}

u64 number_after(const std::string &word, const std::string &path)
{
	const std::string text = read_file(path);
	require(text.find(word) != std::string::npos, path + " has no " + word);
	return std::stoull(text.substr(text.find(word) + word.size()));
}

KernelLog::KernelLog() : file_(::open("/dev/kmsg", O_RDONLY | O_NONBLOCK))
{
	check_errno(file_ >= 0 && lseek(file_, 0, SEEK_END) == 0, "open the kernel's log");
}

std::string KernelLog::take() const
{
	std::string text;
	std::array<char, page_size> line{};
	for (ssize_t size; (size = read(file_, line.data(), line.size())) > 0 || errno == EPIPE;)
		text.append(line.data(), std::max<ssize_t>(size, 0));
	return text;
}

// By default only allocations that cannot sleep are failed, and each failure dumps its stack.
// kmemleak's own allocations are left out: they would double every sweep.
void prepare_failures()
{
	set_for_all_failures("verbose", "0");
	for (const std::string knob :
	     {"failslab/ignore-gfp-wait", "fail_page_alloc/ignore-gfp-wait", "fail_page_alloc/min-order"})
		check(write_file("/sys/kernel/debug/" + knob, "0"), "set up fault injection");
	if (read_file("/sys/kernel/debug/failslab/cache-filter").starts_with('Y'))
		return;
	for (const auto &cache : std::filesystem::directory_iterator{"/sys/kernel/slab"})
		if (!cache.path().filename().string().starts_with("kmemleak"))
			write_file(cache.path() / "failslab", "1");
	check(write_file("/sys/kernel/debug/failslab/cache-filter", "1"), "set up fault injection");
	// With any driver, the RDMA core leaks one of this function's allocations if the other fails.
	spare_calls_from("flow_resources_alloc");
}

void count_only_calls_from(u64 start, u64 end)
{
	// Enough to reach the driver from the page allocator, and too few to reach it from deep in sysfs.
	set_for_all_failures("stacktrace-depth", "9");
	set_for_all_failures("require-start", std::to_string(start));
	set_for_all_failures("require-end", std::to_string(end));
}

void count_only_the_driver()
{
	const u64 start = std::stoull(read_file("/sys/module/ib_ridge/sections/.text"), nullptr, 16);
	prepare_failures();
	count_only_calls_from(start, start + number_after("", "/sys/module/ib_ridge/coresize"));
	spare_calls_from("ib_mad_post_receive_mads");
}

// Reading the count back, and clearing it, are steps that can themselves be the nth.
bool with_nth_failing(u32 nth, const std::function<void()> &action)
{
	static const int counter = ::open("/proc/self/fail-nth", O_RDWR);
	const std::string text = std::to_string(nth);
	check_errno(pwrite(counter, text.data(), text.size(), 0) > 0, "arm fail-nth");
	action();

	char left = 0;
	const bool struck = pread(counter, &left, 1, 0) == 1 && left == '0';
	while (pwrite(counter, "0", 1, 0) != 1) {
	}
	return struck;
}

Subject::Subject()
	: index(static_cast<int>(setting("RIDGE_TEST_CARD", 0))),
	  address("0000:0" + std::to_string(index + 1) + ":00.0"), random(setting("RIDGE_TEST_SEED", 1))
{
}

const std::string &Subject::driver() const
{
	static const std::string path =
		std::filesystem::canonical("/sys/bus/pci/devices/" + address + "/driver");
	return path;
}

std::string Subject::device_name() const
{
	std::error_code missing;
	const std::filesystem::directory_iterator names{"/sys/bus/pci/devices/" + address + "/infiniband",
							missing};
	return names == end(names) ? "" : names->path().filename();
}

Owned<ibv_context> Subject::open()
{
	for (const auto limit = std::chrono::steady_clock::now() + 2 * patience;;) {
		if (Owned<ibv_context> context{device_ ? ibv_open_device(device_) : nullptr}) {
			if (answers(context.get()))
				return context;
		}
		require(std::chrono::steady_clock::now() < limit,
			"card " + address + " has no working device");
		if (devices_)
			std::this_thread::sleep_for(std::chrono::milliseconds{400});

		int count = 0;
		devices_ = {ibv_get_device_list(&count), ibv_free_device_list};
		const std::string name = device_name();
		device_ = nullptr;
		for (ibv_device *device : std::span(devices_.get(), count))
			if (name == ibv_get_device_name(device))
				device_ = device;
	}
}

bool Subject::with_fault(const std::string &request, const std::function<void()> &action)
{
	const u64 fired = card.get("faults_fired");
	card.ask(request);
	action();
	card.ask("clear");
	return card.get("faults_fired") > fired;
}

Fault Subject::failing_commands()
{
	return [this](u32 nth, const std::function<void()> &action) {
		return with_fault("fail nth=" + std::to_string(nth), action);
	};
}

Holdings Subject::holdings()
{
	const auto dma_entries = [](const std::string &name) {
		return number_after("", "/sys/kernel/debug/dma-api/" + name);
	};
	Holdings held = card.state("qps cqs srqs eqs mpts groups icm_pages");
	if (Holdings all = card.state(); all.contains("flow_rules"))
		held["flow_rules"] = all["flow_rules"];
	held["pinned_kilobytes"] = number_after("VmPin:", "/proc/self/status");
	if (std::filesystem::exists("/sys/kernel/debug/dma-api"))
		held["dma_mappings"] = dma_entries("nr_total_entries") - dma_entries("num_free_entries");
	return held;
}

} // namespace ridge::test
