// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The InfiniBand half of a card, the same for every chip: ports, management agents, QPs and SRQs.
#pragma once

#include <memory>

#include "model/agents/identity.hpp"
#include "model/core/monitor.hpp"
#include "model/fabric/fabric.hpp"
#include "model/transport/roce_link.hpp"
#include "model/transport/statistics.hpp"
#include "model/transport/work_queue.hpp"

namespace ridge::model {

// What a port command changes.
struct PortSettings {
	std::optional<u32> capability_mask{};
	std::optional<u32> max_mtu{}; // bytes
	std::optional<u8> data_vls{};
	bool reset_qkey_violations = false;
};

using MadBytes = std::array<u8, 256>;

struct MadOptions {
	bool check_mkey = true;
	u16 source_lid = 0; // Zero unless the command carries receive details.
};

class QueuePair;
struct QpParts;
// Makes a QP of a service that is not InfiniBand's.
using QpMaker = std::function<std::unique_ptr<QueuePair>(QpParts &&)>;

enum class SpecialQp { smi, gsi };

// Ports count from 1. A port, QP or SRQ that does not exist is ignored, or gives false or nothing;
// checking a command, and choosing its status, is the firmware's job.
class Adapter {
public:
	Adapter(Monitor &monitor, Host &host, Fabric &fabric, const NodeIdentity &identity);
	~Adapter();

	// Back to power-on: no QPs or SRQs, ports closed and unconfigured. Raises no event.
	void reset();

	void open_port(u8 port);
	void close_port(u8 port);
	bool link_is_up(u8 port) const;
	void configure_port(u8 port, const PortSettings &settings);
	void set_description(std::string_view description);
	void set_system_image_guid(u64 guid);
	// Whether ud QPs insert and verify the checksums of IP datagrams.
	void offload_checksums(bool enabled);
	// For the ports that run Ethernet. A packet from one of them reaches its QP on a later turn.
	void use_roce(RoceLink &link);
	void receive(u8 port, Packet &&packet);

	TransportErrors &errors(u8 port);
	CounterSet &counter_set(u8 index);

	// Hands a MAD to the port's agents. Nothing comes back for one that they discard.
	std::optional<MadBytes> process_mad(u8 port, const MadBytes &request, const MadOptions &options = {});

	// Port p's special QP of this type is first + p - 1.
	void set_special_qps(SpecialQp type, std::optional<QpNumber> first);

	// The QP starts in init. One on an SRQ, or of xrc, has no receive queue. Numbers keep their high
	// bits.
	void create_qp(QpNumber qp, const QpAttributes &attributes, std::unique_ptr<SendQueue> sends,
		       std::unique_ptr<ReceiveQueue> receives, const QpMaker &make = {});
	// Takes all attributes, as merged under the command's mask. The state is never reset or draining.
	void modify_qp(QpNumber qp, QpState state, const QpAttributes &attributes);
	std::optional<QpStatus> query_qp(QpNumber qp) const;
	// The step to reset. It completes nothing.
	void destroy_qp(QpNumber qp);
	// For a fault outside the transport, such as a CQ overrun: the catastrophic event, then error.
	void fail_qp(QpNumber qp);

	SendQueue *send_queue(QpNumber qp) const;
	ReceiveQueue *receive_queue(QpNumber qp) const;
	// A send doorbell: the QP has new requests. They are served on a later turn of the scheduler.
	void wake(QpNumber qp);
	// From now on, a QP that is idle takes this long to answer its doorbell.
	void delay_sends(Duration delay);

	void create_srq(SrqNumber srq, PdNumber pd, std::unique_ptr<ReceiveQueue> receives);
	void arm_srq(SrqNumber srq, u32 limit);
	void offer_to_xrc(SrqNumber srq, const XrcTarget &target);
	// Zero once the limit event has fired.
	u32 srq_limit(SrqNumber srq) const;
	void destroy_srq(SrqNumber srq);
	ReceiveQueue *receive_queue(SrqNumber srq) const;

private:
	struct State;
	std::unique_ptr<State> state_;
};

} // namespace ridge::model
