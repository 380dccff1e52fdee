// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One firmware command, as its handler sees it.
#pragma once

#include <vector>

#include "model/core/bytes.hpp"
#include "model/pci/bus_master.hpp"
#include "ridge/hw/command.hpp"

namespace ridge::model {

using hw::Opcode;
using hw::Status;

// Thrown to end a command with a status. A handler checks everything before it changes anything.
struct Refusal {
	Status status;
	std::optional<Rule> rule;
	std::string reason;
};

[[noreturn, gnu::format(printf, 2, 3)]] void refuse(Status status, const char *format, ...);
[[noreturn, gnu::format(printf, 3, 4)]] void refuse(Rule rule, Status status, const char *format, ...);
void require_size(const char *what, u32 log_size, u32 log_max);

class Command {
public:
	Command(pci::BusMaster &master, const hw::Hcr &registers) : master_(master), registers_(registers) {}

	Opcode opcode() const { return registers_.get(hw::Hcr::opcode); }
	u32 opcode_modifier() const { return registers_.get(hw::Hcr::opcode_modifier); }
	u64 input() const { return registers_.get(hw::Hcr::input); }
	u32 modifier() const { return registers_.get(hw::Hcr::input_modifier); }
	template <class Field> auto modifier(Field) const { return Field::decode(modifier()); }
	u16 token() const { return registers_.get(hw::Hcr::token); }
	bool wants_event() const { return registers_.get(hw::Hcr::event); }

	// Remembers the start of the input mailbox, so that a change before the command runs is noticed.
	void watch_mailbox();

	// Reads the first `size` bytes of the input mailbox.
	std::span<const u8> read_mailbox(std::size_t size);
	template <class T> T read_mailbox() { return *record_from<T>(read_mailbox(sizeof(T))); }
	// Reads `count` records that start `offset` bytes in.
	template <class T> std::vector<T> read_list(u32 count, std::size_t offset = 0)
	{
		auto bytes = read_mailbox(offset + count * sizeof(T)).subspan(offset);
		std::vector<T> list;
		for (; !bytes.empty(); bytes = bytes.subspan(sizeof(T)))
			list.push_back(*record_from<T>(bytes.first(sizeof(T))));
		return list;
	}

	void write_mailbox(std::span<const u8> data);
	template <class T> void reply(const T &record) { write_mailbox(bytes_of(record)); }
	// For a command that takes an object back, and whose output mailbox is optional.
	void return_context(std::span<const u8> context);

	void set_output(u64 value) { output_ = value; }
	u64 output() const { return output_; }

	void trace(Monitor &monitor, Status status) const;

private:
	pci::BusMaster &master_;
	hw::Hcr registers_;
	u64 output_ = 0;
	std::vector<u8> watched_;
	std::vector<u8> mailbox_in_;
	std::vector<u8> mailbox_out_;
};

} // namespace ridge::model
