// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// lab-fault: hands its arguments to the model as one request, and prints the answer.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <linux/pci_regs.h>

#include "lab_fault.hpp"

namespace {

constexpr unsigned first_root_port = 0x10; // as in guest.py
constexpr unsigned max_cards = 8;

// What Linux's aer_inject module takes.
struct AerError {
	std::uint8_t bus, device, function;
	std::uint32_t uncorrectable, correctable, header_log[4], domain;
};

std::uint8_t bus_below(unsigned root_port)
{
	char path[64];
	std::snprintf(path, sizeof(path), "/sys/bus/pci/devices/0000:00:%02x.0/config", root_port);
	std::uint8_t bus = 0;
	const int config = open(path, O_RDONLY);
	if (config < 0 || pread(config, &bus, 1, PCI_SECONDARY_BUS) != 1)
		throw std::invalid_argument("this guest has no such card");
	close(config);
	return bus;
}

// QEMU takes no error message from a vfio-user device, so the guest's kernel has to make it up.
void inject_aer(char **words)
{
	unsigned card = 0, fatal = 0;
	for (; *words; ++words) {
		const std::string word = *words;
		const unsigned digit = word.empty() ? 0 : word.back() - '0';
		if (word == "fatal=0" || word == "fatal=1")
			fatal = digit;
		else if (word.substr(0, word.size() - 1) == "card=" && digit < max_cards)
			card = digit;
		else
			throw std::invalid_argument("aer does not take '" + word + "'");
	}
	if (access("/dev/aer_inject", F_OK) != 0 && std::system("modprobe aer_inject") != 0)
		throw std::runtime_error("this kernel cannot inject AER errors");

	const std::uint8_t root_port = first_root_port + card;
	const std::uint32_t status = fatal ? PCI_ERR_UNC_MALF_TLP : PCI_ERR_UNC_COMP_TIME;
	const AerError on_card{bus_below(root_port), 0, 0, status, 0, {}, 0};
	const AerError on_port{0, root_port, 0, status, 0, {}, 0};
	const int injector = open("/dev/aer_inject", O_WRONLY);
	if (write(injector, &on_card, sizeof(on_card)) < 0 && write(injector, &on_port, sizeof(on_port)) < 0)
		throw std::system_error(errno, std::generic_category(), "cannot inject the error");
}

} // namespace

int main(int argc, char **argv)
{
	try {
		if (argc < 2)
			throw std::invalid_argument(
				"usage: lab-fault REQUEST...; see Documentation/faults.md");
		if (std::strcmp(argv[1], "aer") == 0) {
			inject_aer(argv + 2);
			return 0;
		}

		std::string request;
		for (char **word = argv + 1; *word; ++word)
			request.append(" ").append(*word);
		if (const std::string answer = lab::Card{}.ask(request); !answer.empty())
			std::puts(answer.c_str());
		return 0;
	} catch (const std::exception &error) {
		std::fprintf(stderr, "lab-fault: %s\n", error.what());
		return 2;
	}
}
