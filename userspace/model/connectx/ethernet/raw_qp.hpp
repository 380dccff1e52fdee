// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A QP that sends and receives whole Ethernet frames, or that only spreads them over others.
#pragma once

#include "model/connectx/ethernet/port.hpp"
#include "model/ethernet/tunnel.hpp"
#include "model/transport/queue_pair.hpp"
#include "ridge/hw/connectx/ethernet/queues.hpp"

namespace ridge::model::connectx {

class Nic;

class RawQp final : public QueuePair {
public:
	// The QP tells the NIC of itself, and of its end.
	RawQp(QpParts parts, Nic &nic, const hw::QpContext &context);
	~RawQp() override;

	QpStatus status() const override { return {.state = state(), .migration = attributes().migration}; }
	void receive(Port & /*arrival*/, const Packet & /*packet*/) override {}

	std::optional<eth::RssContext> rss() const;
	void update(const eth::QpUpdate &update);
	// Whether it declines the multicast frames that this QP loops back.
	bool shuns(const RawQp &sender) const;
	void deliver(const Frame &frame, const std::optional<ethernet::Tunnel> &tunnel, u32 hash,
		     bool bad_fcs);
	// A stalled QP takes no WQE.
	void stall(bool stalled);

private:
	bool work() override;
	bool sends_in_progress() const override { return false; }
	void flush_taken_sends() override {}
	void start_sending(u32 /*psn*/) override {}

	EthernetPort &ethernet_port() const;
	Syndrome send_whole(const SendRequest &request);
	Syndrome send_segments(const SendRequest &request);
	std::optional<ethernet::Tunnel> tunnel_in(const SendRequest &request, const Frame &frame) const;
	void insert_checksums(Frame &frame, bool for_ip, bool for_transport);
	void finish_and_send(const SendRequest &request, Frame frame);
	void check_room(const ReceiveRequest &request);

	Nic &nic_;
	hw::QpContext context_;
	std::optional<bool> updated_source_check_;
	bool stalled_ = false;
	bool has_reported_room_ = false;
};

} // namespace ridge::model::connectx
