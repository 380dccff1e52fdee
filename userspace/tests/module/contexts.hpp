// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The objects that every chip's tests describe. No two of their values are alike, so a misplaced one shows.
#pragma once

#include "stand_ins.hpp"

#include "core/chip.hpp"

namespace ridge::test {

// The firmware's numbers for its commands.
enum : u32 {
	write_mtt = 0x11,
	sw2hw_eq = 0x13,
	hw2sw_eq = 0x14,
	sw2hw_cq = 0x16,
	hw2sw_cq = 0x17,
	rst2init = 0x19,
	init2rtr = 0x1a,
	rtr2rts = 0x1b,
	rts2rts = 0x1c,
	sqerr2rts = 0x1d,
	to_error = 0x1e,
	rts2sqd = 0x1f,
	sqd2rts = 0x20,
	to_reset = 0x21,
	query_a_qp = 0x22,
	modify_cq = 0x2c,
	init2init = 0x2d,
	sw2hw_srq = 0x35,
	hw2sw_srq = 0x36,
	query_srq = 0x37,
	sqd2sqd = 0x38,
};

class Contexts : public testing::Test {
protected:
	static constexpr RingPlace ring{.mtt_address = 0x12'3456'7800, .key = 0xabcdef00};
	static constexpr Path local_path{
		.port = 1, .dlid = 0x0b0c, .source_path_bits = 2, .service_level = 9};
	static constexpr Path global_path{
		.port = 2,
		.dlid = 0x1234,
		.source_path_bits = 0x05,
		.service_level = 6,
		.rate_code = 3,
		.has_grh = true,
		.gid_index = 0x11,
		.hop_limit = 0x40,
		.traffic_class = 0xa5,
		.flow_label = 0xbcdef,
		.dgid = {0xfe, 0x80, 0, 0, 0, 0, 0, 1, 0, 2, 0xc9, 3, 0, 4, 5, 6},
	};

	static constexpr QpSettings for_init{.port = 2, .pkey_index = 0x1f, .access = access::remote_write};
	static constexpr QpSettings for_rtr{.path = global_path,
					    .mtu = Mtu::of_1024,
					    .peer = QpNumber{0xfedcba},
					    .receive_psn = 0x123456,
					    .min_rnr_timer = 12,
					    .responder_reads = 4};
	static constexpr QpSettings for_rts{.send_psn = 0x654321,
					    .ack_timeout = 14,
					    .retries = 6,
					    .rnr_retries = 5,
					    .initiator_reads = 16};
	static constexpr QpSettings for_migration{.alternate = AlternatePath{local_path, 0x0d, 18},
						  .migration = hw::MigrationState::rearm};

	EqSpec eq() const
	{
		return {.number = EqNumber{5},
			.log_depth = 9,
			.ring = ring,
			.pd = pd,
			.uar = uar,
			.msi_x_vector = 3};
	}

	CqImage cq(bool has_timestamps = false) const
	{
		return {CqNumber{0x81},
			10,
			ring,
			pd,
			uar,
			EqNumber{6},
			EqNumber{2},
			first_record,
			second_record,
			has_timestamps};
	}

	SrqImage srq() const
	{
		return {{{.depth = 512, .log_stride = 7}, pd, uar, XrcdNumber{0x0e}, CqNumber{0x83}},
			SrqNumber{0x41},
			ring,
			first_record};
	}

	// The command that a transition of `qp` sends. The QP is on port 2, and its peer may do anything.
	Sent move(const QpFormat &format, QpState from, QpState to, const QpSettings &given = {})
	{
		EXPECT_TRUE(try_move(format, from, to, given));
		return card.take();
	}

	Status try_move(const QpFormat &format, QpState from, QpState to, const QpSettings &given = {})
	{
		constexpr u32 everything = access::remote_read | access::remote_write | access::remote_atomic;
		return transition_qp(card.firmware, format,
				     {qp,
				      qp_number,
				      ring,
				      first_record,
				      second_record,
				      given,
				      from,
				      to,
				      2,
				      given.access.value_or(everything),
				      given.responder_reads.value_or(0),
				      QpNumber{},
				      {},
				      {}});
	}

	// Of a QP whose mailbox has all of for_init, for_rtr, for_rts and for_migration.
	void expect_a_full_report(const QpFormat &format)
	{
		QpReport report;
		ASSERT_TRUE(query_qp(card.firmware, format, qp_number, report));
		EXPECT_EQ(card.take(), (Sent{query_a_qp, 0, 0x4a, {}, true}));
		const QpSettings &found = report.settings;
		EXPECT_EQ(report.state, QpState::ready_to_send);
		EXPECT_EQ(std::tie(found.port, found.pkey_index),
			  std::tie(for_init.port, for_init.pkey_index));
		EXPECT_EQ(found.access, access::remote_read | access::remote_write | access::remote_atomic);
		EXPECT_EQ(receiving(found), receiving(for_rtr));
		EXPECT_EQ(sending(found), sending(for_rts));
		EXPECT_EQ(migrating(found), migrating(for_migration));
	}

	static constexpr PdNumber pd{0x77};
	static constexpr UarIndex uar{0x99};
	static constexpr QpNumber qp_number{0x4a};

	FakeFirmware card;
	const Record first_record{.bus = BusAddress{0x1'0000'1008}, .index = 0x21};
	const Record second_record{.bus = BusAddress{0x2'0000'2010}, .index = 0x22};
	QpSpec qp{.kind = QpKind::rc,
		  .geometry = {.send = {.depth = 256, .log_stride = 7, .offset = 0x1000},
			       .receive = {.depth = 64, .log_stride = 6}},
		  .pd = pd,
		  .uar = uar,
		  .send_cq = CqNumber{0x81},
		  .receive_cq = CqNumber{0x82}};

private:
	using Values = std::vector<u32>;

	static Values with_path(const Path &path, Values values)
	{
		values.insert(values.end(), {path.port, path.dlid, path.source_path_bits, path.service_level,
					     path.rate_code, path.has_grh, path.gid_index, path.hop_limit,
					     path.traffic_class, path.flow_label});
		values.insert(values.end(), path.dgid.begin(), path.dgid.end());
		return values;
	}

	static Values receiving(const QpSettings &qp)
	{
		return with_path(qp.path.value(),
				 {raw(qp.mtu.value()), raw(qp.peer.value()), qp.receive_psn.value(),
				  qp.min_rnr_timer.value(), qp.responder_reads.value()});
	}

	static Values sending(const QpSettings &qp)
	{
		return {qp.send_psn.value(), qp.ack_timeout.value(), qp.retries.value(),
			qp.rnr_retries.value(), qp.initiator_reads.value()};
	}

	static Values migrating(const QpSettings &qp)
	{
		const AlternatePath alternate = qp.alternate.value();
		return with_path(alternate.path,
				 {alternate.pkey_index, alternate.ack_timeout, raw(qp.migration.value())});
	}
};

} // namespace ridge::test
