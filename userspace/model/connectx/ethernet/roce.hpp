// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// RoCE on a ConnectX's Ethernet ports: their tables of addresses, and the way between packets and frames.
//
// A port takes a frame for RoCE before steering sees it: a unicast if the MAC and the GID are in its tables,
// and a multicast if the GID's group has members. That much is inferred, since drivers steer neither.
#pragma once

#include <deque>

#include "model/connectx/ethernet/port.hpp"
#include "model/ethernet/network.hpp"
#include "model/firmware/card.hpp"
#include "model/wire/roce.hpp"

namespace ridge::model::connectx {

class Roce final : public RoceLink {
public:
	// The rest of the card, which outlives the NIC. Its QPs must go first.
	struct Surroundings {
		Monitor &monitor;
		const CardSpec &spec;
		Host &host;
		Adapter &adapter;
		ethernet::Network &network;
	};

	Roce(const Surroundings &card, std::deque<EthernetPort> &ports) : card_(card), ports_(ports) {}

	void reset();
	void configure(const eth::RoceConfig &config);
	void map_ports(const eth::PortMap &map);
	// The port by whose cable the QPs of this one send.
	EthernetPort &cable_of(u8 port) const { return ports_.at(cables_.at(port - 1) - 1); }
	void set_mode(EthernetPort &port, u32 mode) const;
	void set_gids(EthernetPort &port, Command &command, bool are_typed) const;
	// Refuses INIT2RTR unless a QP that is not raw suits its port and the port's tables.
	void check_ready(QpNumber qp, const QpAttributes &attributes) const;

	// False leaves the frame to steering.
	bool take(EthernetPort &arrival, const Frame &frame, bool is_echo = false);

	bool serves(u8 port) const override { return ports_.at(port - 1).is_ethernet(); }
	bool merges_ports() const override { return merges_ports_; }
	void address(Packet &packet, const Path &path, const QpAttributes &sender) const override;
	void send(u8 port, const Packet &packet, bool force_loopback) override;
	bool send_prebuilt(QpNumber qp, u8 port, roce::Version version, const SendRequest &request,
			   Frame frame) override;
	std::string why_lost(u8 port, const Packet &packet) const override;
	Duration least_timeout() const override;

private:
	void require_v2(const char *what) const;
	void check_indices(QpNumber qp, const QpAttributes &attributes) const;
	void transmit(EthernetPort &exit, Frame frame, Mac loopback_mac, bool force_loopback);
	bool is_for(const EthernetPort &arrival, const Packet &packet) const;

	Surroundings card_;
	std::deque<EthernetPort> &ports_;
	u16 udp_port_ = 0;
	bool merges_ports_ = false;
	std::array<u8, 2> cables_{1, 2};

	u64 &v1_received_ = card_.monitor.counter("roce_v1_packets");
	u64 &v2_received_ = card_.monitor.counter("roce_v2_packets");
	u64 &bad_icrcs_ = card_.monitor.counter("roce_bad_icrcs");
	u64 &without_source_ = card_.monitor.counter("roce_without_source");
};

} // namespace ridge::model::connectx
