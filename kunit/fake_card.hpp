// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A command register that checks how it is written, and answers when and how a test says.
#pragma once

#include "core/command/firmware.hpp"
#include "harness.hpp"
#include "ridge/hw/firmware.hpp"

namespace ridge::test {

class FakeCard final : public CommandRegister, Pinned {
public:
	using Hcr = hw::Hcr;

	// Every command's immediate output, so that a caller can tell its own answer from another's.
	static u64 answer_to(u32 input_modifier) { return u64{input_modifier} << 32 | ~input_modifier; }

	template <class T> static T &mailbox(u64 bus) { return *static_cast<T *>(phys_to_virt(bus)); }

	u32 read(u32 offset) override
	{
		const auto held = lock_.hold();
		return hcr_.dwords[offset / sizeof(Be32)].value() |
		       (offset == Hcr::control.offset ? stuck_control : 0);
	}

	void write(u32 offset, Be32 value) override
	{
		cond_resched(); // invites a second writer
		const auto held = lock_.hold();
		EXPECT_EQ(fences, 0);
		EXPECT(!hcr_.get(Hcr::go));
		EXPECT_EQ(offset, next_offset_);
		next_offset_ = (offset + sizeof(Be32)) % sizeof(Hcr);
		hcr_.dwords[offset / sizeof(Be32)] = value;
		if (offset == Hcr::control.offset)
			accept();
	}

	void fence(const Fault &) override
	{
		sleep_for(fence_takes);
		const auto held = lock_.hold();
		++fences;
	}

	u32 command_count()
	{
		const auto held = lock_.hold();
		return count_;
	}

	// One of the latest commands, by its place in the order of arrival.
	Hcr command(u32 index)
	{
		const auto held = lock_.hold();
		return history_[index % history_.size()];
	}

	Hcr last_command() { return command(command_count() - 1); }

	Status wait_for_commands(u32 count)
	{
		return poll_until(patience, [&] { return command_count() >= count; });
	}

	bool is_stuck = false;	   // The go bit stays set.
	u32 stuck_control = 0;	   // Bits that read as set, from now on.
	u32 failing_command = ~0U; // By its place in the order of arrival.
	hw::Status failure = hw::Status::internal_error;
	Milliseconds fence_takes{};
	u32 fences = 0;
	u64 icm_bytes_mapped = 0;

private:
	void accept()
	{
		const bool fails = count_ == failing_command;
		history_[count_++ % history_.size()] = hcr_;
		if (!fails)
			track_icm();
		hcr_.set(Hcr::go, is_stuck);
		if (hcr_.get(Hcr::event))
			return;
		hcr_.set(Hcr::status, fails ? failure : hw::Status::ok);
		hcr_.set(Hcr::output, answer_to(hcr_.get(Hcr::input_modifier)));
	}

	void track_icm()
	{
		const u32 count = hcr_.get(Hcr::input_modifier);
		if (hcr_.get(Hcr::opcode) == hw::Opcode::unmap_icm)
			icm_bytes_mapped -= u64{count} * hw::icm_page_size;
		if (hcr_.get(Hcr::opcode) != hw::Opcode::map_icm)
			return;
		using hw::PageChunk;
		for (const PageChunk &chunk : std::span{&mailbox<PageChunk>(hcr_.get(Hcr::input)), count}) {
			const u64 size = u64{hw::icm_page_size} << chunk.get(PageChunk::log_pages);
			EXPECT_EQ(raw(chunk.get(PageChunk::bus_address)) % size, 0);
			EXPECT_EQ(raw(chunk.get(PageChunk::icm_address)) % size, 0);
			icm_bytes_mapped += size;
		}
	}

	SpinLock<"ridge.kunit.card"> lock_;
	Hcr hcr_{};
	u32 next_offset_ = 0;
	u32 count_ = 0;
	std::array<Hcr, 64> history_{};
};

// A command engine in polling mode, on a fake card.
class Bench : Pinned {
public:
	static Result<Box<Bench>> create(const CommandRules &rules = {})
	{
		auto bench = TRY(make<Bench>());
		TRY(bench->device_.start());
		bench->firmware_.emplace(bench->dma(), bench->card, rules);
		TRY(bench->firmware().start());
		return bench;
	}

	Dma &dma() { return device_.dma(); }
	Firmware &firmware() { return *firmware_; }

	void answer(const hw::Hcr &command)
	{
		firmware().complete(command.get(hw::Hcr::token), hw::Status::ok,
				    FakeCard::answer_to(command.get(hw::Hcr::input_modifier)));
	}

	FakeCard card;

private:
	TestDevice device_;
	std::optional<Firmware> firmware_;
};

} // namespace ridge::test
