// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What the transport needs from the ports of a card that run Ethernet.
#pragma once

#include "model/core/scheduler.hpp"
#include "model/transport/work_queue.hpp"
#include "model/wire/packet.hpp"

namespace ridge::model {

class RoceLink {
public:
	virtual ~RoceLink() = default;

	virtual bool serves(u8 port) const = 0;
	// Then a QP does not mind by which port a packet comes.
	virtual bool merges_ports() const = 0;
	// Gives the packet its envelope and its source GID.
	virtual void address(Packet &packet, const Path &path, const QpAttributes &sender) const = 0;
	virtual void send(u8 port, const Packet &packet, bool force_loopback) = 0;
	// QP1's frame, which ends with room for the ICRC. False if it is no RoCE packet of the QP's version.
	virtual bool send_prebuilt(QpNumber qp, u8 port, roce::Version version, const SendRequest &request,
				   ethernet::Frame frame) = 0;
	// Why a packet to this address would not arrive. Empty if only the far end knows.
	virtual std::string why_lost(u8 port, const Packet &packet) const = 0;
	// A peer that is not the model's takes its time to answer.
	virtual Duration least_timeout() const = 0;
};

} // namespace ridge::model
