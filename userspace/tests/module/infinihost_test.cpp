// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The contexts of Tavor and Arbel.
#include "contexts.hpp"

#include "chips/infinihost/arbel_facets.hpp"
#include "chips/infinihost/tavor_facets.hpp"

namespace ridge::test {
namespace {

using enum QpState;
namespace ih = chips::infinihost;

class InfiniHost : public Contexts {
protected:
	InfiniHost()
	{
		chip.capabilities.max_message_size = 1U << 31;
		chip.capabilities.max_mtu = Mtu::of_2048;
		chip.tables.mtt.base = IcmAddress{0x3'c000'0000};
		chip.tables.responder = {.entry_size = 128, .base = IcmAddress{0xd000'0000}};
		chip.interrupt_pin = 0x2f;
	}

	// The chips differ in what they add to each transition, and in the place of the schedule queue.
	void expect_to_connect(const QpFormat &qps, const Dwords &own, const Dwords &schedule)
	{
		const Dwords fixed = always | own;
		EXPECT_EQ(
			move(qps, reset, init, for_init),
			(Sent{rst2init, 0, 0x4a,
			      fixed | at_init | Dwords{{0x00, 0x81e}, {0x08, 0x1000'1900}, {0x98, 0x4000}}}));
		EXPECT_EQ(move(qps, init, ready_to_receive, for_rtr),
			  (Sent{init2rtr, 0, 0x4a,
				fixed | at_rtr | schedule | Dwords{{0x00, 0x1'02ce}, {0x08, 0x2000'1900}}}));
		EXPECT_EQ(move(qps, ready_to_receive, ready_to_send, for_rts),
			  (Sent{rtr2rts, 0, 0x4a,
				fixed | at_rts | Dwords{{0x00, 0xf100}, {0x08, 0x3000'1900}}}));
		EXPECT_EQ(move(qps, ready_to_send, ready_to_send, for_migration),
			  (Sent{rts2rts, 0, 0x4a,
				fixed | alternate | Dwords{{0x00, 0x401}, {0x08, 0x3000'0900}}}));

		card.answer = fixed | at_init | at_rtr | at_rts | alternate | Dwords{{0x08, 0x3000'0900}};
		expect_a_full_report(qps);
		ASSERT_TRUE(card.firmware.execute(qps.reset(qp_number)));
		EXPECT_EQ(card.take(), (Sent{to_reset, 2, 0x4a, {}, true}));
	}

	void expect_srq(SrqHardware &srqs, const Dwords &context, u32 limit_offset)
	{
		auto live = srqs.create(srq());
		EXPECT_EQ(card.take(), (Sent{sw2hw_srq, 0, 0x41, context}));
		card.answer = context | Dwords{{limit_offset, 0x0123'0456}};
		EXPECT_EQ(srqs.query_limit(SrqNumber{0x41}).take(), 0x123U);
		EXPECT_EQ(card.take(), (Sent{query_srq, 0, 0x41, {}, true}));
		*live = {};
		EXPECT_EQ(card.take(), (Sent{hw2sw_srq, 0, 0x41, {}, true}));
	}

	// What every transition of the QP repeats.
	const Dwords always{{0x14, 0x99},	 {0x18, 0x4a},	      {0x6c, 0x77},
			    {0x74, 0xabcd'ef00}, {0x78, 0xa900'4000}, {0x84, 0x81},
			    {0x98, 0x8},	 {0xa0, 0xd000'2500}, {0xa4, 0x82}};
	const Dwords at_init{{0x28, 0x0200'001f}};
	const Dwords at_rtr{{0x10, 0x7f00'0000},   {0x1c, 0xfedcba},	{0x2c, 0x00'85'1234},
			    {0x30, 0x00'11'03'40}, {0x34, 0x6a5'bcdef}, {0x38, 0xfe80'0000},
			    {0x3c, 0x1},	   {0x40, 0x0002'c903}, {0x44, 0x0004'0506},
			    {0x98, 0x0040'e000},   {0x9c, 0x0c'123456}};
	const Dwords at_rts{{0x2c, 0xa000'0000},
			    {0x30, 0x7000'0000},
			    {0x4c, 0xa000'0000},
			    {0x78, 0x0086'a000},
			    {0x80, 0x654321}};
	const Dwords alternate{
		{0x48, 0x0100'000d}, {0x4c, 0x02'0b0c}, {0x50, 0x9000'0000}, {0x54, 0x9000'0000}};

	ih::Facts chip{{card.pci, card.firmware}};
	ih::CqFacet cqs{chip};
};

TEST_F(InfiniHost, Cq)
{
	auto live = cqs.create(cq());
	const Dwords context{{0x00, 1 << 18}, {0x0c, 0x0a00'0099}, {0x10, 2},
			     {0x14, 6},	      {0x18, 0x77},	   {0x1c, 0xabcd'ef00},
			     {0x30, 0x81},    {0x34, 0x21},	   {0x38, 0x22}};
	EXPECT_EQ(card.take(), (Sent{sw2hw_cq, 0, 0x81, context}));
	ASSERT_TRUE(cqs.resize(CqNumber{0x81}, 17, ring));
	EXPECT_EQ(card.take(), (Sent{modify_cq, 1, 0x81, {{0x0c, 0x1100'0000}, {0x1c, 0xabcd'ef00}}}));
	EXPECT_EQ(cqs.moderate(CqNumber{0x81}, 1, 1).error().number, EOPNOTSUPP);
	*live = {};
	EXPECT_EQ(card.take(), (Sent{hw2sw_cq, 0, 0x81, {}, true}));
}

class Tavor : public InfiniHost {
protected:
	Tavor() { chip.capabilities.qp_limits.format = queue::Format::tavor; }

	ih::tavor::Regions regions{chip};
	ih::tavor::Events events{chip};
	ih::tavor::Srqs srqs{chip};
	ih::tavor::Qps qps{chip};
	ih::tavor::Paths paths{chip};
};

TEST_F(Tavor, KeysArePlainAndTranslationsAreAddresses)
{
	EXPECT_EQ(regions.keys_for(0xab'000123).in_entry, 0xab'000123U);
	EXPECT_EQ(regions.keys_for(0xab'000123).in_use, 0xab'000123U);
	EXPECT_EQ(regions.mtt_address(16), 0x3'c000'0080U);

	const Translation pages{.log_page_size = 16};
	hw::Mpt entry{};
	regions.complete_mpt({MptKind::region, {}, &pages}, entry);
	EXPECT_EQ(Dwords::of(bytes_of(entry)), (Dwords{{0x04, 4}}));
}

TEST_F(Tavor, WithHiddenMemoryTranslationsAreSentInPairs)
{
	std::array<hw::Mtt, 3> entries{};
	Dwords{{0x00, 1}, {0x04, 0xa001}, {0x0c, 0xb001}, {0x14, 0xc001}}.write_to(
		std::as_writable_bytes(std::span{entries}));
	ASSERT_TRUE(regions.write_mtts(16, entries));
	const Dwords mailbox{{0x00, 3},	     {0x04, 0xc000'0080}, {0x10, 1},
			     {0x14, 0xa001}, {0x1c, 0xb001},	  {0x24, 0xc001}};
	EXPECT_EQ(card.take(), (Sent{write_mtt, 0, 4, mailbox}));
}

TEST_F(Tavor, Eq)
{
	auto live = events.create_eq(eq());
	EXPECT_EQ(card.take(), (Sent{sw2hw_eq,
				     0,
				     5,
				     {{0x00, 0x0104'0100},
				      {0x0c, 0x0900'0099},
				      {0x10, 0x77},
				      {0x14, 0x83},
				      {0x1c, 0xabcd'ef00}}}));
	*live = {};
	EXPECT_EQ(card.take(), (Sent{hw2sw_eq, 0, 5, {}, true}));
}

TEST_F(Tavor, Srq)
{
	expect_srq(srqs, {{0x04, 8}, {0x08, 0x77}, {0x0c, 0xabcd'ef00}, {0x10, 0x99}}, 0x14);
}

TEST_F(Tavor, AnRcQpConnects)
{
	expect_to_connect(qps, {}, {{0x0c, 2}});
}

TEST_F(Tavor, TheKernelsRcQpsAreScheduledApart)
{
	qp.is_kernel = true;
	EXPECT_EQ(move(qps, init, ready_to_receive).mailbox[0x0c], 1U);
	qp.kind = QpKind::uc;
	EXPECT_EQ(move(qps, init, ready_to_receive).mailbox, (always | Dwords{{0x08, 0x2001'1900}}));
}

TEST_F(Tavor, AQpThatSignalsEverySendAndHasAnSrq)
{
	qp.signals_all = true;
	qp.srq = SrqNumber{0x41};
	EXPECT_EQ(move(qps, init, init).mailbox,
		  (always | Dwords{{0x08, 0x1000'1900}, {0x78, 0x8}, {0x98, 0x10}, {0xb4, 0x0100'0041}}));
}

TEST_F(Tavor, OnlyASpecialQpIsToldItsPortUnasked)
{
	qp.kind = QpKind::ud;
	EXPECT_EQ(move(qps, init, init).mailbox, (always | Dwords{{0x08, 0x1003'1900}, {0x10, 0x8b00'0000}}));
	qp.kind = QpKind::gsi;
	EXPECT_EQ(move(qps, init, init).mailbox,
		  (always | Dwords{{0x08, 0x1007'1900}, {0x10, 0x8b00'0000}, {0x28, 0x0200'0000}}));
}

// On a link of 20 Gb/s. Old firmware has only the codes 0 and 1.
TEST_F(Tavor, RatesAreAbsolute)
{
	chip.static_rates = 0b1111;
	const std::pair<Rate, u8> codes[] = {
		{Rate::sdr_1x, 1}, {Rate::sdr_4x, 2}, {Rate::ddr_1x, 3}, {Rate{6}, 0}};
	for (const auto &[rate, code] : codes) {
		EXPECT_EQ(paths.encode_rate(rate, 8), code);
		EXPECT_EQ(paths.decode_rate(code, 8), rate);
	}
	chip.static_rates = 0b11;
	EXPECT_EQ(paths.encode_rate(Rate::sdr_4x, 8), 1);
}

class Arbel : public InfiniHost {
protected:
	Arbel() { chip.capabilities.qp_limits.format = queue::Format::arbel; }

	ih::arbel::Regions regions{chip};
	ih::arbel::Events events{chip};
	ih::arbel::Srqs srqs{chip};
	ih::arbel::Qps qps{chip};
	ih::arbel::Paths paths{chip};
};

TEST_F(Arbel, KeysAreRotatedAndSinaiCopiesBit3ToBit23)
{
	EXPECT_EQ(regions.keys_for(0xab'00012b).in_entry, 0xab'00012bU);
	EXPECT_EQ(regions.keys_for(0xab'00012b).in_use, 0x00012b'abU);
	regions.has_key_rule = true;
	EXPECT_EQ(regions.keys_for(0x00012b).in_entry, 0x80012bU);
	EXPECT_EQ(regions.keys_for(0x800123).in_use, 0x000123'00U);
}

TEST_F(Arbel, AnEqOnTheInterruptPin)
{
	EqSpec spec = eq();
	spec.msi_x_vector.reset();
	const auto live = events.create_eq(spec);
	EXPECT_EQ(card.take().mailbox, (Dwords{{0x00, 0x0104'0900},
					       {0x0c, 0x0900'0000},
					       {0x14, 0x2f},
					       {0x18, 0x77},
					       {0x1c, 0xabcd'ef00}}));
}

TEST_F(Arbel, Srq)
{
	expect_srq(srqs,
		   {{0x00, 0x0900'0041},
		    {0x04, 0xabcd'ef00},
		    {0x08, 0x21},
		    {0x0c, 0x6000'0099},
		    {0x18, 0x0100'0077}},
		   0x1c);
}

TEST_F(Arbel, AnRcQpConnects)
{
	expect_to_connect(qps, {{0x10, 0x00'32'43'00}, {0x88, 0x1000}, {0x8c, 0x21}, {0xac, 0x22}},
			  {{0x10, 2}});
}

// On a link of 20 Gb/s.
TEST_F(Arbel, RatesAreFractionsOfTheLinks)
{
	chip.static_rates = 0b1111;
	const std::pair<Rate, u8> codes[] = {
		{Rate::ddr_1x, 1}, {Rate::sdr_1x, 2}, {Rate::sdr_4x, 3}, {Rate{6}, 0}};
	for (const auto &[rate, code] : codes) {
		EXPECT_EQ(paths.encode_rate(rate, 8), code);
		EXPECT_EQ(paths.decode_rate(code, 8), rate);
	}
}

TEST_F(Arbel, OldFirmwareLimitsToTheSlowestRateOrNotAtAll)
{
	chip.static_rates = 0b11;
	for (const Rate rate : {Rate::sdr_1x, Rate::ddr_1x, Rate::sdr_4x})
		EXPECT_EQ(paths.decode_rate(paths.encode_rate(rate, 8), 8), Rate::sdr_1x);
	EXPECT_EQ(paths.decode_rate(0, 8), Rate{6});
}

} // namespace
} // namespace ridge::test
