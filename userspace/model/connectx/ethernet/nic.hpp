// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The Ethernet half of a ConnectX.
//
// A frame to send goes from a FrameRing to its RawQp, which applies the offloads, then through send() to the
// EthernetPort and its cable, or back to the same port. A frame that arrives goes from the port to Roce,
// or else through Steering, and perhaps through an RSS QP, to a RawQp. The NIC takes its own commands, and
// sees the port commands before the InfiniBand half does, since the form of SET_PORT is what gives a port its
// type.
#pragma once

#include <deque>

#include "model/connectx/ethernet/equipment.hpp"
#include "model/connectx/ethernet/roce.hpp"
#include "model/connectx/ethernet/steering.hpp"
#include "model/ethernet/network.hpp"
#include "model/ethernet/tunnel.hpp"
#include "ridge/hw/connectx/ethernet/management.hpp"
#include "ridge/hw/connectx/ethernet/queues.hpp"

namespace ridge::model::connectx {

class RawQp;

class Nic : private EthernetPort::Owner {
public:
	static constexpr u32 max_mtu = 9600;
	static constexpr u32 frame_overhead = 26; // the header, two tags and the FCS

	using Surroundings = Roce::Surroundings;

	Nic(const Surroundings &card, const Equipment &equipment);

	// After the card has added the commands that the NIC shares with it.
	void add_commands(CommandTable &table);
	// INIT_HCA has succeeded.
	void start(Hca &hca, Steering::Mode mode);
	// The HCA is about to go.
	void stop();

	PortType sense(u8 number) const;
	const Equipment &equipment() const { return equipment_; }
	void describe_link(u8 number, hw::connectx::PortLimits &limits);
	// The members of an InfiniBand group, if rules name them and not the multicast table.
	std::optional<std::vector<MulticastMember>> managed_members(u8 number, const Gid &group);

	std::optional<std::vector<MulticastMember>> steer_datagram(u8 number, QpNumber qp,
								   std::span<const u8> payload);
	QpMaker raw_qp_maker(const hw::QpContext &context);
	// Refuses INIT2RTR unless the QP suits its port.
	void check_ready(QpNumber number, const QpAttributes &attributes);

	// faults.cpp. False for a request that is not about Ethernet.
	bool take_fault(Words &request);
	void clear_faults();
	void add_state(Counters &state);

	// For raw QPs.
	void add(RawQp &qp);
	void remove(const RawQp &qp);
	void send(const RawQp &sender, const SendRequest &request, const Frame &frame);
	EthernetPort &port(u8 number) { return ports_.at(number - 1); }
	template <class Flag> bool offers(Flag flag) const { return card_.spec.limits.get(flag); }
	u16 vxlan_port() const { return vxlan_port_; }
	bool sums_all_ip() const
	{
		return equipment_.expects_ethernet() && offers(eth::DeviceLimits::config_dev);
	}

private:
	// The firmware's own QP, through which a management controller hears the port.
	static constexpr QpNumber controller_qp{0x20};

	// nic.cpp: QPs and the frames' paths.
	void frame_arrived(EthernetPort &port, const Frame &frame, bool bad_fcs) override;
	void link_changed(EthernetPort &port) override;
	void distribute(u8 number, const Frame &frame, bool bad_fcs, const RawQp *sender);
	bool deliver(u8 number, const std::vector<MulticastMember> &members, const Frame &frame, bool bad_fcs,
		     const RawQp *echo_of);
	std::optional<ethernet::Tunnel> tunnel_in(u8 number, const Frame &frame);
	RawQp *find(QpNumber number) const;
	RawQp *find_receiver(QpNumber number, u8 on_port) const;
	void check_rss(QpNumber number, const eth::RssContext &rss);
	void update_qp(Command &command);

	// port_commands.cpp. Those that give a bool say whether they have dealt with the command.
	void add_port_commands(CommandTable &table);
	void add_steering_commands(CommandTable &table);
	EthernetPort &require_port(u32 number);
	void check_type(const EthernetPort &port, PortType type) const;
	bool set_port(Command &command);
	void set_ethernet_port(EthernetPort &port, Command &command);
	void set_general(EthernetPort &port, const eth::GeneralSettings &request);
	void set_classes(EthernetPort &port, Command &command) const;
	void change_device(const hw::connectx::DeviceConfig &config);
	bool configure_device(Command &command);
	bool open_port(const Command &command);
	void dump_statistics(Command &command);

	// management.cpp
	void add_management_commands(CommandTable &table);
	void access_register(Command &command);
	bool read_module(Command &command);
	bool configure_waking(Command &command);
	void ask_for_controller(const EthernetPort &port, bool leave);
	void serve_request(Command &command);

	Surroundings card_;
	Equipment equipment_;
	std::deque<EthernetPort> ports_;
	Roce roce_{card_, ports_};
	std::map<QpNumber, RawQp *> qps_;

	// While the HCA is open.
	Hca *hca_ = nullptr;
	u16 vxlan_port_ = 0;
	std::unique_ptr<Steering> steering_;
	std::deque<eth::FirmwareRequest> requests_;

	u64 &frames_unclaimed_ = card_.monitor.counter("frames_unclaimed");
	u64 &frames_looped_back_ = card_.monitor.counter("frames_looped_back");
	u64 &frames_spread_ = card_.monitor.counter("frames_spread");
	u64 &controller_frames_ = card_.monitor.counter("controller_frames");
	u64 &controller_requests_ = card_.monitor.counter("controller_requests");
};

} // namespace ridge::model::connectx
