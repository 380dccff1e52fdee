// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A host with one card in it, in place of a QEMU guest.
#pragma once

#include <cstdlib>

#include "model/program/catalog.hpp"
#include "ridge/hw/registers.hpp"

namespace ridge::model::card_test {

struct Request {
	Opcode opcode;
	u64 input = 0;
	u32 modifier = 0;
	u32 opcode_modifier = 0;
	u64 output = 0;
	std::optional<u16> token{}; // with one, the command completes by event
};

class Machine : public pci::Bus {
	// It outlives the card, which reads its queues' pages as it lets go of them.
	std::unique_ptr<u8, decltype(&std::free)> ram_;

public:
	static constexpr BusAddress unmapped{1ULL << 40};
	static constexpr u64 page = 4096;

	// Takes a name such as "tavor,hidden-ddr".
	explicit Machine(const std::string &name, std::optional<u64> seed = {});

	bool read(BusAddress address, std::span<u8> into) override;
	bool write(BusAddress address, std::span<const u8> from) override;
	void send_msix(u32 vector) override { messages.push_back(vector); }
	void set_intx(bool asserted) override { intx = asserted; }

	// Zeroed, and aligned to its size if that is a power of two.
	BusAddress allocate(u64 size);
	template <class T> T &at(BusAddress address)
	{
		return *reinterpret_cast<T *>(ram_.get() + raw(address));
	}

	template <class T> void configure(u32 offset, T value)
	{
		card->write_config(offset, bytes_of(value));
	}
	template <class T> T configuration(u32 offset)
	{
		T value{};
		card->read_config(offset, writable_bytes_of(value));
		return value;
	}
	void enable_card();
	void enable_msix();

	u32 read_register(u32 offset);
	void write_register(u32 offset, u32 value)
	{
		card->write_bar(hw::register_bar, offset, bytes_of(Be32{value}));
	}
	template <class T> void write_uar(UarIndex uar, u32 offset, const T &value)
	{
		card->write_bar(hw::uar_bar, raw(uar) * hw::uar_page_size + offset, bytes_of(value));
	}

	hw::Hcr registers_for(const Request &request);
	void post(const hw::Hcr &registers);
	void post(const Request &request) { post(registers_for(request)); }
	// Waits for the go bit to clear.
	hw::Hcr wait();
	Status run(const Request &request);

	template <class T>
	Status give(Opcode opcode, const T &record, u32 modifier = 0, u32 opcode_modifier = 0)
	{
		at<T>(mailbox) = record;
		return run({opcode, raw(mailbox), modifier, opcode_modifier});
	}
	// Throws if the command fails.
	template <class T> T fetch(Opcode opcode, u32 modifier = 0)
	{
		must(run({opcode, 0, modifier, 0, raw(mailbox)}));
		return at<T>(mailbox);
	}
	static void must(Status status);

	// The rules broken since the last call.
	std::vector<Rule> take_breaches();
	u64 counter(const std::string &name) const { return monitor.counters().at(name); }
	Host &host() const { return *card; }

	Environment environment;
	Monitor monitor;
	Fabric fabric;
	std::vector<u32> messages;
	bool intx = false;
	std::unique_ptr<Card> card;
	BusAddress mailbox{};
	bool toggle = false;

private:
	u64 used_ = page;
};

} // namespace ridge::model::card_test
