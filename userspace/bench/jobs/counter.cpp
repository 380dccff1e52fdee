// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A QEMU plugin that counts all that a guest of one CPU runs, interrupts included. At each mark it adds a
// line to the file that its argument out=FILE names: "ADDRESS:INSTRUCTIONS" for each block of code that has
// run since the last. Instructions count one by one, since each access to a device's register leaves its
// block.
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
	std::uint64_t instructions;
};

std::deque<Block> blocks;
std::ofstream output;

void count_instruction(unsigned, void *block)
{
	++static_cast<Block *>(block)->instructions;
}

void write_counts(unsigned, void *)
{
	for (Block &block : blocks)
		if (block.instructions != 0)
			output << block.address << ':' << std::exchange(block.instructions, 0) << ' ';
	output << '\n' << std::flush;
}

void instrument(qemu_plugin_tb *code, void *)
{
	Block &block = blocks.emplace_back(qemu_plugin_tb_vaddr(code), 0);
	for (std::size_t index = 0; index < qemu_plugin_tb_n_insns(code); ++index) {
		qemu_plugin_insn *const instruction = qemu_plugin_tb_get_insn(code, index);
		std::array<unsigned char, mark_code.size()> bytes{};
		qemu_plugin_insn_data(instruction, bytes.data(), bytes.size());
		if (bytes == mark_code)
			qemu_plugin_register_vcpu_insn_exec_cb(instruction, write_counts, 0, nullptr);
		else
			qemu_plugin_register_vcpu_insn_exec_cb(instruction, count_instruction, 0, &block);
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
