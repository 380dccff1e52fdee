// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/transport/silence.hpp"

namespace ridge::model {

namespace {

std::string why_unanswered(const QueuePair &sender, const Packet &request)
{
	const Port *destination = sender.station().fabric.port_with_lid(request.dlid());
	if (sender.port().state() != ib::PortState::active)
		return formatted("its own port %u is not ACTIVE", sender.port().number());
	if (!destination)
		return formatted("no port has LID %u", request.dlid());
	if (destination->state() != ib::PortState::active)
		return "that port is not ACTIVE";
	return destination->owner().why_silent(*destination, request, sender.number());
}

} // namespace

void explain_silence(const QueuePair &sender, const Packet &request)
{
	if (request.envelope) {
		const std::string reason = sender.station().roce->why_lost(sender.port().number(), request);
		return sender.monitor().explain(sender.number(), "no answer from QP %#x at MAC %012llx: %s",
						raw(request.destination_qp()), request.envelope->destination,
						reason.empty()
							? "compare the two ends' GIDs, RoCE versions and MTUs"
							: reason.c_str());
	}
	sender.monitor().explain(sender.number(), "no answer from QP %#x at LID %u: %s",
				 raw(request.destination_qp()), request.dlid(),
				 why_unanswered(sender, request).c_str());
}

std::string why_silent(const QueuePair &receiver, const Port &arrival, const Packet &request, QpNumber sender)
{
	const QpAttributes &attributes = receiver.attributes();
	const u16 pkey = arrival.pkey(attributes.pkey_index), sent_pkey = request.bth.get(ib::Bth::pkey);
	if (!receiver.can_receive())
		return formatted("that QP is in %s", name_of(receiver.state()));
	if (request.bth.get(ib::Bth::transport) != receiver.transport())
		return "that QP is of another type";
	if (attributes.path.port != arrival.number())
		return formatted("that QP is on port %u, and the LID is port %u's", attributes.path.port,
				 arrival.number());
	if (attributes.path.dlid != request.slid() || attributes.remote_qp != sender)
		return formatted("that QP is connected to QP %#x at LID %u, and this one is at LID %u",
				 raw(attributes.remote_qp), attributes.path.dlid, request.slid());
	if (!ib::pkeys_match(pkey, sent_pkey))
		return formatted("that QP has P_Key %#x, and this one %#x", pkey, sent_pkey);
	if (const u32 expected = receiver.status().receive_psn; expected != request.psn())
		return formatted("that QP expects PSN %u, and this one is at %u", expected, request.psn());
	return "the packets are lost on the way";
}

} // namespace ridge::model
