// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A work queue's doorbell record, which on Arbel says what it is for.
#pragma once

#include <utility>

#include "model/transport/queue_checks.hpp"
#include "model/transport/traced_record.hpp"
#include "ridge/hw/infinihost/doorbell.hpp"

namespace ridge::model::infinihost {

class ArbelRecord {
public:
	using Record = hw::infinihost::DoorbellRecord;

	ArbelRecord(Monitor &monitor, QueueName name, hw::infinihost::RecordType type,
		    std::unique_ptr<QueueMemory> memory)
		: monitor_(monitor), name_(name), type_(type),
		  memory_(monitor, {queue_of(type), name.number, sizeof(Record)}, std::move(memory))
	{
		check_record_is_zero(monitor, name,
				     memory_.load<Record>(0).value_or(Record{}).get(Record::counter));
	}

	// User space labels a record only after its queue exists, so the label is checked at first use.
	std::optional<u16> counter()
	{
		const auto count = memory_.load<Be32>(Record::counter.offset);
		if (count && count->value() != 0 && !std::exchange(used_, true))
			check_label(memory_.load<Record>(0).value_or(Record{}));
		return count ? std::optional<u16>{count->value()} : std::nullopt;
	}

private:
	static const char *queue_of(hw::infinihost::RecordType type)
	{
		using enum hw::infinihost::RecordType;
		return type == send ? "qp_send" : type == receive ? "qp_receive" : "srq";
	}

	void check_label(const Record &record) const
	{
		if (record.get(Record::type) != type_ || record.get(Record::queue) != name_.number)
			monitor_.broken(Rule::arbel_records,
					"%s %#x: its record of type %u is labelled type %u, queue %#x",
					name_.kind, name_.number, raw(type_), raw(record.get(Record::type)),
					record.get(Record::queue));
	}

	Monitor &monitor_;
	QueueName name_;
	hw::infinihost::RecordType type_;
	TracedRecord memory_;
	bool used_ = false;
};

} // namespace ridge::model::infinihost
