// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// QP contexts and their commands. The transport runs the QPs.
#pragma once

#include "model/firmware/hca_layout.hpp"
#include "model/firmware/qp_transitions.hpp"
#include "model/transport/adapter.hpp"

namespace ridge::model {

struct QpFormat {
	QpFieldMap fields;
	QpAttributes (*attributes)(const hw::QpContext &);
	void (*take_alternate_path)(hw::QpContext &);
	// Refuses the command, or gives the transport the QP and its work queues.
	std::function<void(QpNumber, const hw::QpContext &, const QpAttributes &)> start;
	// May refuse INIT2RTR, which is when a QP has to know its port.
	std::function<void(QpNumber, const QpAttributes &)> check_ready{};
	// An MLX QP with an ordinary number sends for QP1 in RoCE v2.
	bool has_second_gsi = false;
};

// A ring's shape in a QP context; not on Tavor. Each refuses the command if the ring is too large.
RingShape send_shape(const hw::QpContext &context, u32 log_max_entries);
RingShape receive_shape(const hw::QpContext &context, u32 log_max_entries);

class QueuePairs {
public:
	QueuePairs(const Platform &platform, const HcaLayout &layout, Adapter &adapter, NodeIdentity node,
		   QpFormat format);

	// RST2INIT. `check_queues` refuses the command if a CQ or an SRQ that the QP names is missing.
	void create(Command &command, const std::function<void(const QpAttributes &)> &check_queues);
	void modify(Command &command, const QpTransition &transition);
	void to_error(const Command &command);
	void to_reset(Command &command);
	void query(Command &command);

	// `first` is port 1's QP, or 0 to give them up. It must be a multiple of `alignment`.
	void set_special(SpecialQp type, u32 first, u32 alignment);
	std::size_t count() const { return qps_.count(); }

private:
	struct Qp {
		Qp(ObjectTable &table, QpNumber number, const hw::QpContext &given);

		ObjectTable::Entry entry;
		hw::QpContext context;
		u32 migrations = 0; // that the context shows
	};

	QpNumber number_in(const Command &command) const;
	QpState state_of(QpNumber number) const;
	void require_state(QpNumber number, QpState expected) const;
	bool is_special(QpNumber number) const;
	void check_path(const QpAttributes &attributes, QpState state) const;
	hw::QpMailbox describe(QpNumber number);
	void follow_migration(QpNumber number, Qp &qp) const;

	Monitor &monitor_;
	const HcaLayout &layout_;
	Adapter &adapter_;
	NodeIdentity node_;
	QpFormat format_;
	Objects<QpNumber, Qp> qps_;
	std::map<SpecialQp, u32> first_special_;
};

} // namespace ridge::model
