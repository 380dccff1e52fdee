// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The QP state machine: where each command starts and ends, and which fields of the context it takes.
#pragma once

#include <vector>

#include "model/transport/attributes.hpp"
#include "ridge/hw/contexts.hpp"

namespace ridge::model {

// Fields that a transition takes or leaves together.
enum class QpField {
	pkey_index,
	port,
	qkey,
	access,
	primary_path,
	alternate_path,
	migration,
	schedule,
	connection, // the MTU, the peer's QP and the receive PSN
	responder_reads,
	min_rnr_timer,
	send_psn,
	retries, // the timeout and both counts
	initiator_reads,
};

// Some bits of one dword of the context.
struct ContextBits {
	std::size_t offset;
	u32 mask;
};

template <class Field> constexpr ContextBits bits_of(Field, std::size_t part_offset = 0)
{
	return {part_offset + Field::offset, Field::mask};
}

struct QpFieldBits {
	QpField field;
	u32 optional_flag; // in the mailbox's mask; 0 if it is never optional
	std::vector<ContextBits> bits;
};

using QpFieldMap = std::vector<QpFieldBits>;

// The fields that lie alike on every chip, given where its two paths start.
QpFieldMap shared_qp_fields(std::size_t primary, std::size_t alternate);

struct QpTransition {
	hw::Opcode opcode;
	QpState from;
	QpState to;
	std::vector<QpField> required;
	std::vector<QpField> optional;

	void apply(const QpFieldMap &map, const hw::QpMailbox &mailbox, hw::QpContext &context) const;
};

// All but the steps out of reset and into reset or error, which have no fields to choose.
const std::vector<QpTransition> &qp_transitions();

// What every chip's context says alike. The chip adds the PD, each path's port and SL, and the RNR retry
// count.
QpAttributes shared_qp_attributes(const hw::QpContext &context, const hw::QpPath &path,
				  const hw::QpPath &alternate);

} // namespace ridge::model
