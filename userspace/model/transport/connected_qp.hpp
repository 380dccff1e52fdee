// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Reliable and unreliable connected QPs.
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
		return {state(), requester_.next_psn(), responder_.expected_psn()};
	}

	void receive(Port &arrival, const Packet &packet) override
	{
		if (!accepts(arrival, packet))
			return;
		if (state() == QpState::rtr && !std::exchange(established_, true))
			raise(QpEvent::communication_established);
		if (packet.traits().is_response())
			requester_.receive(packet);
		else
			responder_.receive(packet);
	}

private:
	bool accepts(Port &arrival, const Packet &packet) const
	{
		const auto transport =
			attributes().service == Service::rc ? ib::Transport::rc : ib::Transport::uc;
		if (!can_receive() || &arrival != &port() ||
		    packet.bth.get(ib::Bth::transport) != transport ||
		    packet.slid() != attributes().path.dlid)
			return false;
		if (ib::pkeys_match(arrival.pkey(attributes().pkey_index), packet.bth.get(ib::Bth::pkey)))
			return true;
		arrival.count_violation(ib::PortInfo::pkey_violations);
		return false;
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
