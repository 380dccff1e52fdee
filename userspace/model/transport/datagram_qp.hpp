// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Unreliable datagram QPs, and the special QPs whose packets software builds.
#pragma once

#include "model/transport/adapter.hpp"
#include "model/transport/queue_pair.hpp"

namespace ridge::model {

struct SpecialRole {
	SpecialQp type;
	u8 port;
};

class DatagramQp final : public QueuePair {
public:
	DatagramQp(QpParts parts, std::optional<SpecialRole> role) : QueuePair(std::move(parts)), role_(role)
	{
	}

	QpStatus status() const override { return {state(), psn_, 0, attributes().migration}; }
	void receive(Port &arrival, const Packet &packet) override;
	Port &port() const override { return role_ ? *station().node.port(role_->port) : QueuePair::port(); }

private:
	// A request that is under way. Only a segmented send lasts for more than one packet.
	struct Send {
		SendRequest request;
		TcpSegment next{};
		bool finished = true;
	};

	bool work() override;
	bool sends_in_progress() const override { return current_.has_value(); }
	void flush_taken_sends() override;
	void flush_taken_receives() override;
	void start_sending(u32 psn) override { psn_ = psn; }

	Syndrome send_packet(Send &send);
	Syndrome send_prebuilt(const SendRequest &request);
	Syndrome fill_whole(const SendRequest &request, std::vector<u8> &payload) const;
	Syndrome fill_segment(Send &send, std::vector<u8> &payload) const;
	std::optional<u16> accept_keys(Port &arrival, const Packet &packet);
	std::optional<ReceiveRequest> receive_for(const Packet &packet);
	void explain_drop(const Packet &packet, const std::string &reason);
	Syndrome scatter(const ReceiveRequest &request, const Packet &packet) const;

	std::optional<SpecialRole> role_;
	std::optional<Send> current_;
	std::optional<ReceiveRequest> unused_receive_;
	u32 psn_ = 0;
	bool has_explained_drop_ = false;
};

} // namespace ridge::model
