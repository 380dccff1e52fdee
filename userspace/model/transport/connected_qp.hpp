// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Connected QPs: rc, uc and xrc.
#pragma once

#include <utility>

#include "model/transport/requester.hpp"
#include "model/transport/responder.hpp"

namespace ridge::model {

class ConnectedQp final : public QueuePair {
public:
	using QueuePair::QueuePair;

	QpStatus status() const override
	{
		return {state(), requester_.next_psn(), responder_.expected_psn(), attributes().migration,
			migrations()};
	}

	void receive(Port &arrival, const Packet &packet) override
	{
		if (!accepts(arrival, packet))
			return;
		count_received(packet);
		if (attributes().migration == MigrationState::rearm && !packet.bth.get(ib::Bth::migrated))
			arm_for_migration();
		if (state() == QpState::rtr && !std::exchange(established_, true))
			raise(QpEvent::communication_established);
		if (packet.traits().is_response())
			requester_.receive(packet);
		else
			responder_.receive(packet);
	}

private:
	bool accepts(Port &arrival, const Packet &packet)
	{
		if (!can_receive() || packet.bth.get(ib::Bth::transport) != transport())
			return false;
		if (attributes().migration == MigrationState::armed && packet.bth.get(ib::Bth::migrated) &&
		    !(came_by(attributes().alternate.path, arrival, packet) && migrate())) {
			raise(QpEvent::path_migration_failed);
			return false;
		}
		if (!came_by(attributes().path, arrival, packet))
			return false;
		if (ib::pkeys_match(arrival.pkey(attributes().pkey_index), packet.bth.get(ib::Bth::pkey)))
			return true;
		station().report_bad_key(arrival, packet, ib::TrapNumber::bad_pkey);
		return false;
	}

	bool came_by(const Path &path, const Port &arrival, const Packet &packet) const
	{
		if (packet.envelope)
			return (arrival.number() == path.port || station().merges_ports()) &&
			       packet.grh.get(ib::Grh::sgid) == path.dgid &&
			       packet.envelope->version == attributes().roce.version;
		return arrival.number() == path.port && packet.slid() == path.dlid;
	}

	bool work() override
	{
		const bool more_answers = responder_.work();
		return requester_.work() || more_answers;
	}

	bool sends_in_progress() const override { return requester_.busy(); }
	void flush_taken_sends() override { requester_.flush(); }
	void flush_taken_receives() override { responder_.flush(); }
	void start_receiving(u32 psn) override { responder_.start(psn); }
	void start_sending(u32 psn) override { requester_.start(psn); }

	Requester requester_{*this};
	Responder responder_{*this};
	bool established_ = false;
};

} // namespace ridge::model
