// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Tavor sits behind a PCI-X bridge of its own, which its reset wipes too. QEMU has no such bridge.
#include "core/reset/saved_config.hpp"
#include "harness.hpp"

namespace ridge::test {
namespace {

constexpr u32 capability = 0x70;

class FakeConfig final : public ConfigSpace {
public:
	FakeConfig(u32 seed, int capability_id, FakeConfig *bridge = nullptr)
		: seed_(seed), capability_id_(capability_id), bridge_(bridge)
	{
		for (u32 index = 0; index < dwords_.size(); ++index)
			dwords_[index] = original(index * sizeof(u32));
	}

	void reset(u32 silent_reads)
	{
		dwords_ = {};
		silent_reads_ = silent_reads;
	}

	u32 original(u32 offset) const { return seed_ + offset; }
	bool is_restored(u32 offset) const { return dwords_[offset / sizeof(u32)] == original(offset); }

	void expect_header_restored() const
	{
		for (u32 offset = 0; offset < PCI_STD_HEADER_SIZEOF; offset += sizeof(u32))
			EXPECT(is_restored(offset));
	}

	u32 read(u32 offset) override
	{
		expect_allowed(offset);
		if (silent_reads_ == 0)
			return dwords_[offset / sizeof(u32)];
		--silent_reads_;
		return ~0U;
	}

	Status write(u32 offset, u32 value) override
	{
		expect_allowed(offset);
		EXPECT_EQ(silent_reads_, 0);
		EXPECT(!is_restored(PCI_COMMAND)); // that comes last
		dwords_[offset / sizeof(u32)] = value;
		return {};
	}

	Status write_word(u32 offset, u16 value) override { return write(offset, value); }
	u32 find_capability(int id) override { return id == capability_id_ ? capability : 0; }

private:
	void expect_allowed(u32 offset) const
	{
		EXPECT(offset != 0x58 && offset != 0x5c);
		EXPECT(!bridge_ ||
		       (bridge_->is_restored(PCI_PRIMARY_BUS) && bridge_->is_restored(PCI_COMMAND)));
	}

	std::array<u32, 64> dwords_{};
	u32 seed_;
	int capability_id_;
	FakeConfig *bridge_;
	u32 silent_reads_ = 0;
};

// The parts are too large for the stack.
struct Tavor {
	explicit Tavor(int bridge_capability) : bridge(0x11110000, bridge_capability) {}

	FakeConfig bridge;
	FakeConfig function{0x22220000, PCI_CAP_ID_PCIX, &bridge};
	SavedConfig saved;
};

Status the_bridge_is_awaited_and_restored_before_the_card()
{
	const auto tavor = TRY(make<Tavor>(PCI_CAP_ID_PCIX));
	TRY(tavor->saved.save(tavor->function, &tavor->bridge));
	tavor->bridge.reset(5);
	tavor->function.reset(0);
	TRY(tavor->saved.restore(patience));

	tavor->bridge.expect_header_restored();
	EXPECT(tavor->bridge.is_restored(capability + 0x8));
	EXPECT(tavor->bridge.is_restored(capability + 0xc));
	tavor->function.expect_header_restored();
	EXPECT(tavor->function.is_restored(capability));
	return {};
}

Status a_bridge_without_pci_x_is_refused()
{
	const auto tavor = TRY(make<Tavor>(PCI_CAP_ID_EXP));
	EXPECT_ERROR(tavor->saved.save(tavor->function, &tavor->bridge), ENODEV);
	return {};
}

Status a_bridge_that_stays_away_is_a_timeout()
{
	const auto tavor = TRY(make<Tavor>(PCI_CAP_ID_PCIX));
	TRY(tavor->saved.save(tavor->function, &tavor->bridge));
	tavor->bridge.reset(~0U);
	EXPECT_ERROR(tavor->saved.restore(a_while), ETIMEDOUT);
	return {};
}

Status an_express_card_gets_its_control_words_back_but_not_its_status()
{
	const auto card = TRY(make<FakeConfig>(0x33330000, PCI_CAP_ID_EXP));
	const auto saved = TRY(make<SavedConfig>());
	TRY(saved->save(*card, nullptr));
	card->reset(5);
	TRY(saved->restore(patience));

	card->expect_header_restored();
	EXPECT_EQ(card->read(capability + PCI_EXP_DEVCTL), capability + PCI_EXP_DEVCTL);
	EXPECT_EQ(card->read(capability + PCI_EXP_LNKCTL), capability + PCI_EXP_LNKCTL);
	return {};
}

SUITE(saved_config, CASE(the_bridge_is_awaited_and_restored_before_the_card),
      CASE(a_bridge_without_pci_x_is_refused), CASE(a_bridge_that_stays_away_is_a_timeout),
      CASE(an_express_card_gets_its_control_words_back_but_not_its_status));

} // namespace
} // namespace ridge::test
