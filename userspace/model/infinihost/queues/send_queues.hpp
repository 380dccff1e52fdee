// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Send queues: Tavor's is a list of any shape, and Arbel's a list laid in a ring.
#pragma once

#include "model/infinihost/queues/arbel_record.hpp"
#include "model/infinihost/queues/chain.hpp"

namespace ridge::model::infinihost {

using hw::infinihost::SendDoorbell;

struct SendParts {
	Monitor &monitor;
	QpNumber qp;
	Service service;
	UarIndex uar;
	std::shared_ptr<QueueMemory> buffer;
};

class LinkedSends : public SendQueue {
public:
	UarIndex uar() const { return parts_.uar; }
	virtual void ring(const SendDoorbell &doorbell) = 0;
	std::optional<SendRequest> take() final;

protected:
	explicit LinkedSends(SendParts parts);

	virtual void read_destination(WqeReader &reader, SendRequest &request) = 0;

	const SendParts &parts() const { return parts_; }
	Chain &chain() { return chain_; }
	void announce(const Link &link);
	// The card may follow a link instead of waiting for the doorbell, so the two must agree.
	void compare_with_link(const Link &rung, u32 predecessor) const;

private:
	SendParts parts_;
	Chain chain_;
	u64 &doorbell_sends_;
};

class TavorSends final : public LinkedSends {
public:
	TavorSends(SendParts parts, Host &host, PdNumber pd)
		: LinkedSends(std::move(parts)), host_(host), pd_(pd)
	{
	}

	void ring(const SendDoorbell &doorbell) override;
	bool retire(Completion &completion) override;

private:
	void read_destination(WqeReader &reader, SendRequest &request) override;

	Host &host_;
	PdNumber pd_;
};

class ArbelSends final : public LinkedSends {
public:
	ArbelSends(const SendParts &parts, u32 base, RingShape shape, std::unique_ptr<QueueMemory> record);

	void ring(const SendDoorbell &doorbell) override;
	bool retire(Completion &completion) override;

private:
	void read_destination(WqeReader &reader, SendRequest &request) override;
	bool counts_agree(const SendDoorbell &doorbell);

	RingMemory ring_;
	ArbelRecord record_;
	u64 posted_ = 0;
};

} // namespace ridge::model::infinihost
