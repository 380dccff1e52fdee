// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX's contexts, and through them the parts of a QP's transitions that all chips share.
#include "contexts.hpp"

#include "chips/connectx/facets.hpp"

namespace ridge::test {
namespace {

using enum QpState;
namespace cx = chips::connectx;

class ConnectX : public Contexts {
protected:
	ConnectX()
	{
		chip.capabilities.max_message_size = 1 << 30;
		chip.capabilities.log_max_lso_size = 17;
		// It has counters, and every rate up to 40 Gb/s but 30.
		set_limits({{0x3c, 0x1d80'0000}, {0x40, 1 << 16}});
	}

	void set_limits(const Dwords &answer)
	{
		answer.write_to(std::as_writable_bytes(std::span{&chip.limits, 1}));
	}

	Dwords mpt(MptKind kind, u32 rights = 0)
	{
		const Translation pages{.count = 24, .log_page_size = 21};
		hw::Mpt entry{};
		regions.complete_mpt({kind, {.access = rights}, &pages}, entry);
		return Dwords::of(bytes_of(entry));
	}

	// What every transition of the QP repeats.
	const Dwords always{{0x0c, 0x77},	 {0x10, 0x00'32'43'00}, {0x14, 0x99}, {0x18, 0x4a},
			    {0x78, 0x8000'0000}, {0x84, 0x81},		{0xa4, 0x82}};
	const Dwords at_init{{0x20, 0x1f}, {0xa8, 0x2}, {0xac, 0x2010}, {0xd0, 0x12}, {0xd4, 0x3456'7800}};
	const Dwords at_rtr{{0x10, 0x7e00'0000},   {0x1c, 0xfedcba},	{0x24, 0x01'85'1234},
			    {0x28, 0x00'11'03'40}, {0x2c, 0x0a5'bcdef}, {0x30, 0xfe80'0000},
			    {0x34, 0x1},	   {0x38, 0x0002'c903}, {0x3c, 0x0004'0506},
			    {0x40, 0xdb00'0000},   {0x98, 0x0040'e000}, {0x9c, 0x0c'123456}};
	const Dwords at_rts{{0x28, 0x7000'0000}, {0x78, 0x0086'a000}, {0x80, 0x654321}};
	const Dwords alternate{{0x4c, 0x0d}, {0x50, 0x02'0b0c}, {0x54, 0x9000'0000}, {0x6c, 0xa700'0000}};

	chips::CommonFacts chip{card.pci, card.firmware};
	cx::RegionFacet regions{chip};
	cx::EventFacet events{chip};
	cx::CqFacet cqs{chip};
	cx::SrqFacet srqs{chip};
	cx::QpFacet qps{chip};
	cx::PathFacet paths{chip};
};

TEST_F(ConnectX, KeysAreRotatedAndTranslationsAreOffsets)
{
	EXPECT_EQ(regions.keys_for(0xab'000123).in_entry, 0xab'000123U);
	EXPECT_EQ(regions.keys_for(0xab'000123).in_use, 0x000123'abU);
	EXPECT_EQ(regions.mtt_address(0x4000'0001), 0x2'0000'0008U);
}

TEST_F(ConnectX, EachKindOfRegion)
{
	EXPECT_EQ(mpt(MptKind::region), (Dwords{{0x0c, 0x0300'0000}, {0x38, 21}}));
	EXPECT_EQ(mpt(MptKind::region, access::bind_windows),
		  (Dwords{{0x00, 0x8000}, {0x0c, 0x0300'0000}, {0x38, 21}}));
	EXPECT_EQ(mpt(MptKind::fast), (Dwords{{0x0c, 0x1b00'0000}, {0x34, 24}}));
	EXPECT_EQ(mpt(MptKind::type_1_window), Dwords{});
	EXPECT_EQ(mpt(MptKind::type_2_window), (Dwords{{0x04, 0x80}, {0x0c, 0x0300'0000}}));
}

TEST_F(ConnectX, Eq)
{
	auto live = events.create_eq(eq());
	EXPECT_EQ(card.take(),
		  (Sent{sw2hw_eq,
			0,
			5,
			{{0x00, 0x900}, {0x0c, 0x0900'0000}, {0x14, 3}, {0x18, 0x12}, {0x1c, 0x3456'7800}}}));
	*live = {};
	EXPECT_EQ(card.take(), (Sent{hw2sw_eq, 1, 5}));
}

TEST_F(ConnectX, Cq)
{
	const Dwords context{{0x0c, 0x0a00'0099}, {0x14, 6},   {0x18, 0x12},
			     {0x1c, 0x3456'7800}, {0x38, 0x1}, {0x3c, 0x1008}};
	auto live = cqs.create(cq());
	EXPECT_EQ(card.take(), (Sent{sw2hw_cq, 0, 0x81, context}));
	*live = {};
	EXPECT_EQ(card.take(), (Sent{hw2sw_cq, 1, 0x81}));

	const auto stamped = cqs.create(cq(true));
	EXPECT_EQ(card.take().mailbox, (context | Dwords{{0x00, 1 << 19}}));
}

TEST_F(ConnectX, ACqThatTheFirmwareRefusesIsNotTakenBack)
{
	card.error = EBUSY;
	EXPECT_EQ(cqs.create(cq()).error().number, EBUSY);
	EXPECT_EQ(card.take().opcode, sw2hw_cq);
}

TEST_F(ConnectX, ChangesToACq)
{
	ASSERT_TRUE(cqs.resize(CqNumber{0x81}, 22, ring));
	EXPECT_EQ(card.take(),
		  (Sent{modify_cq, 0, 0x81, {{0x0c, 0x1600'0000}, {0x18, 0x12}, {0x1c, 0x3456'7800}}}));
	ASSERT_TRUE(cqs.moderate(CqNumber{0x81}, 0x1122, 0x3344));
	EXPECT_EQ(card.take(), (Sent{modify_cq, 1, 0x81, {{0x10, 0x3344'1122}}}));
}

TEST_F(ConnectX, Srq)
{
	auto live = srqs.create(srq());
	const Dwords context{{0x00, 0x0900'0041}, {0x04, 0x0300'000e}, {0x08, 0x83}, {0x10, 0x12},
			     {0x14, 0x3456'7800}, {0x18, 0x77},	       {0x28, 0x1},  {0x2c, 0x1008}};
	EXPECT_EQ(card.take(), (Sent{sw2hw_srq, 0, 0x41, context}));

	card.answer = context | Dwords{{0x1c, 0x0123'0456}};
	EXPECT_EQ(srqs.query_limit(SrqNumber{0x41}).take(), 0x123U);
	EXPECT_EQ(card.take(), (Sent{query_srq, 0, 0x41, {}, true}));
	*live = {};
	EXPECT_EQ(card.take(), (Sent{hw2sw_srq, 1, 0x41}));
}

TEST_F(ConnectX, AnRcQpConnects)
{
	EXPECT_EQ(move(qps, reset, init, for_init),
		  (Sent{rst2init, 0, 0x4a,
			always | at_init | Dwords{{0x00, 0x1e}, {0x08, 0x1000'1800}, {0x98, 0x4000}}}));
	EXPECT_EQ(
		move(qps, init, ready_to_receive, for_rtr),
		(Sent{init2rtr, 0, 0x4a, always | at_rtr | Dwords{{0x00, 0x11'02ce}, {0x08, 0x2000'1800}}}));
	EXPECT_EQ(move(qps, ready_to_receive, ready_to_send, for_rts),
		  (Sent{rtr2rts, 0, 0x4a, always | at_rts | Dwords{{0x00, 0x7100}, {0x08, 0x3000'1800}}}));
	EXPECT_EQ(move(qps, ready_to_send, ready_to_send, for_migration),
		  (Sent{rts2rts, 0, 0x4a, always | alternate | Dwords{{0x00, 0x401}, {0x08, 0x3000'0800}}}));

	ASSERT_TRUE(card.firmware.execute(qps.reset(qp_number)));
	EXPECT_EQ(card.take(), (Sent{to_reset, 2, 0x4a}));
}

TEST_F(ConnectX, AQueryFindsWhatWasSet)
{
	card.answer = always | at_init | at_rtr | at_rts | alternate | Dwords{{0x08, 0x3000'0800}};
	expect_a_full_report(qps);
}

TEST_F(ConnectX, AQueryTellsDrainingFromDrainedAndRefusesAnUnknownState)
{
	for (const u32 state : {5, 7}) {
		QpReport report;
		card.answer = {{0x08, state << 28}};
		ASSERT_TRUE(query_qp(card.firmware, qps, qp_number, report));
		EXPECT_EQ(report.state, draining);
		EXPECT_EQ(report.is_still_draining, state == 7);
	}
	QpReport report;
	card.answer = {{0x08, 0x9000'0000}};
	EXPECT_EQ(query_qp(card.firmware, qps, qp_number, report).error().number, EIO);
}

TEST_F(ConnectX, OnlyTheKernelsQpHasPrivileges)
{
	const Dwords usual = move(qps, reset, init).mailbox;
	qp.is_kernel = true;
	EXPECT_EQ(move(qps, reset, init).mailbox, (usual | Dwords{{0x10, 0x10}, {0x78, 0x800}}));
}

TEST_F(ConnectX, AQpMayForbidPrefetching)
{
	const Dwords usual = move(qps, reset, init).mailbox;
	qp.no_prefetch = true;
	EXPECT_EQ(move(qps, reset, init).mailbox, (usual | Dwords{{0x10, 0x8000}}));
}

TEST_F(ConnectX, AQpWithAnSrq)
{
	qp.srq = SrqNumber{0x41};
	qp.geometry.receive = {};
	EXPECT_EQ(move(qps, init, init).mailbox, (Dwords{{0x08, 0x1000'1800},
							 {0x0c, 0x77},
							 {0x10, 0x00'fc'43'00},
							 {0x14, 0x99},
							 {0x18, 0x4a},
							 {0x78, 0x8000'0000},
							 {0x84, 0x81},
							 {0x98, 0x10},
							 {0xa4, 0x82},
							 {0xb4, 0x0100'0041}}));
}

TEST_F(ConnectX, EachServiceHasItsNumber)
{
	const std::pair<QpKind, u32> services[] = {
		{QpKind::rc, 0},	 {QpKind::uc, 1},  {QpKind::ud, 3}, {QpKind::xrc_sender, 6},
		{QpKind::xrc_target, 6}, {QpKind::smi, 7}, {QpKind::gsi, 7}};
	for (const auto &[kind, number] : services) {
		qp.kind = kind;
		EXPECT_EQ(move(qps, init, error).mailbox[0x08], 0x6000'1800 | number << 16);
	}
}

// Such a QP has no path, so it learns its port from its schedule queue.
TEST_F(ConnectX, DatagramQps)
{
	const auto expected = [&](u32 flags, u32 limits, u32 schedule) {
		return always | Dwords{{0x00, 0x10'0020},   {0x08, flags},	    {0x10, limits << 24},
				       {0x24, 0x0100'0000}, {0x40, schedule << 24}, {0xb0, 0x8001'0000}};
	};
	const auto to_rtr = [&](QpKind kind) {
		qp.kind = kind;
		return move(qps, init, ready_to_receive, {.qkey = 0x8001'0000}).mailbox;
	};
	EXPECT_EQ(to_rtr(QpKind::smi), expected(0x2007'1800, 0xab, 0x7f));
	EXPECT_EQ(to_rtr(QpKind::gsi), expected(0x2007'1800, 0xab, 0xc3));
	EXPECT_EQ(to_rtr(QpKind::ud), expected(0x2003'1800, 0xad, 0xc3));
	qp.segments_sends = true;
	EXPECT_EQ(to_rtr(QpKind::ud), expected(0x2003'1800, 0xb1, 0xc3));
}

TEST_F(ConnectX, ADrainedQpChangesItsPort)
{
	EXPECT_EQ(move(qps, ready_to_send, draining).input_modifier, 0x4aU);
	EXPECT_EQ(move(qps, ready_to_send, draining, {.reports_drained = true}).input_modifier, 0x8000'004aU);
	EXPECT_EQ(move(qps, draining, draining, {.port = 2}).mailbox,
		  (always | Dwords{{0x00, 0x1'0000}, {0x08, 0x5000'1800}, {0x40, 0x4000'0000}}));
}

TEST_F(ConnectX, WithoutResponderResourcesAPeerMayOnlyWrite)
{
	EXPECT_EQ(move(qps, draining, draining, {.responder_reads = 0}).mailbox[0x98], 0x4000U);
	EXPECT_EQ(move(qps, draining, draining, {.responder_reads = 3}).mailbox[0x98], 0x40'e000U);
}

TEST_F(ConnectX, EachTransitionHasItsCommandOrIsRefused)
{
	const std::map<std::pair<QpState, QpState>, u32> commands{
		{{reset, init}, rst2init},
		{{init, init}, init2init},
		{{init, ready_to_receive}, init2rtr},
		{{ready_to_receive, ready_to_send}, rtr2rts},
		{{ready_to_send, ready_to_send}, rts2rts},
		{{ready_to_send, draining}, rts2sqd},
		{{draining, draining}, sqd2sqd},
		{{draining, ready_to_send}, sqd2rts},
		{{send_error, ready_to_send}, sqerr2rts},
	};
	for (const QpState from :
	     {reset, init, ready_to_receive, ready_to_send, draining, send_error, error}) {
		EXPECT_EQ(move(qps, from, error).opcode, to_error);
		for (const QpState to : {init, ready_to_receive, ready_to_send, draining, send_error}) {
			if (commands.contains({from, to}))
				EXPECT_EQ(move(qps, from, to).opcode, commands.at({from, to}));
			else
				EXPECT_EQ(try_move(qps, from, to).error().number, EINVAL);
			EXPECT_TRUE(card.sent.empty());
		}
	}
}

// A rate's code is the verbs' plus 5. The verbs' 4 is 30 Gb/s.
TEST_F(ConnectX, ARateThatTheChipLacksBecomesTheNextCodeDown)
{
	EXPECT_EQ(paths.encode_rate(Rate::of_the_port, 16), 0);
	EXPECT_EQ(paths.encode_rate(Rate::sdr_1x, 16), 7);
	EXPECT_EQ(paths.encode_rate(Rate{7}, 16), 12);
	EXPECT_EQ(paths.encode_rate(Rate{4}, 16), 8);
	EXPECT_EQ(paths.decode_rate(8, 16), Rate::sdr_4x);
	EXPECT_EQ(paths.decode_rate(0, 16), Rate::of_the_port);
}

} // namespace
} // namespace ridge::test
