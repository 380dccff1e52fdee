// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A QEMU plugin that counts all that a guest of one CPU runs, interrupts included. At each mark it adds a
// line to the file that its argument out=FILE names: "ADDRESS:INSTRUCTIONS" for each block of code that has
// run since the last. A block that is left early, as for a fault or a device's register, counts whole.
#include <cstdint>
#include <deque>
#include <fstream>
#include <string_view>
#include <utility>

#include "mark.hpp"

// Debian has no header for this interface. QEMU refuses a plugin whose version it does not support.
extern "C" {
struct qemu_plugin_tb;
struct qemu_plugin_insn;
using Translated = void(qemu_plugin_tb *, void *);
using Executed = void(unsigned cpu, void *);

int qemu_plugin_version = 7;
void qemu_plugin_register_vcpu_tb_trans_cb(std::uint64_t plugin, Translated *, void *);
void qemu_plugin_register_vcpu_tb_exec_cb(qemu_plugin_tb *, Executed *, int flags, void *);
void qemu_plugin_register_vcpu_insn_exec_cb(qemu_plugin_insn *, Executed *, int flags, void *);
std::uint64_t qemu_plugin_tb_vaddr(const qemu_plugin_tb *);
std::size_t qemu_plugin_tb_n_insns(const qemu_plugin_tb *);
qemu_plugin_insn *qemu_plugin_tb_get_insn(const qemu_plugin_tb *, std::size_t index);
std::size_t qemu_plugin_insn_data(const qemu_plugin_insn *, void *to, std::size_t size);
}

namespace ridge::bench {
namespace {

struct Block {
	std::uint64_t address;
	std::size_t length;
	std::uint64_t runs;
};

std::deque<Block> blocks;
std::ofstream output;

void count_run(unsigned, void *block)
{
	++static_cast<Block *>(block)->runs;
}

void write_counts(unsigned, void *)
{
	for (Block &block : blocks)
		if (block.runs != 0)
			output << block.address << ':' << std::exchange(block.runs, 0) * block.length << ' ';
	output << '\n' << std::flush;
}

void instrument(qemu_plugin_tb *code, void *)
{
	Block &block = blocks.emplace_back(qemu_plugin_tb_vaddr(code), qemu_plugin_tb_n_insns(code), 0);
	qemu_plugin_register_vcpu_tb_exec_cb(code, count_run, 0, &block);
	for (std::size_t index = 0; index < block.length; ++index) {
		qemu_plugin_insn *const instruction = qemu_plugin_tb_get_insn(code, index);
		std::array<unsigned char, mark_code.size()> bytes{};
		qemu_plugin_insn_data(instruction, bytes.data(), bytes.size());
		if (bytes == mark_code)
			qemu_plugin_register_vcpu_insn_exec_cb(instruction, write_counts, 0, nullptr);
	}
}

} // namespace
} // namespace ridge::bench

extern "C" int qemu_plugin_install(std::uint64_t plugin, const void *, int count, char **arguments)
{
	using namespace ridge::bench;
	constexpr std::string_view key = "out=";
	if (count == 1 && std::string_view{arguments[0]}.starts_with(key))
		output.open(arguments[0] + key.size());
	qemu_plugin_register_vcpu_tb_trans_cb(plugin, instrument, nullptr);
	return output.is_open() ? 0 : 1;
}
