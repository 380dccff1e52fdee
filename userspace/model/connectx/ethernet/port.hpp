// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One port as Ethernet sees it: its type, its link, and the frames that it counts and lets through.
#pragma once

#include "model/core/monitor.hpp"
#include "model/ethernet/link.hpp"
#include "ridge/hw/connectx/ethernet/roce.hpp"
#include "ridge/hw/connectx/ethernet/statistics.hpp"

namespace ridge::model::connectx {

namespace eth = hw::connectx::eth;
using ethernet::Frame;
using ethernet::Mac;
using hw::connectx::PortType;

class EthernetPort final : public ethernet::LinkEnd {
public:
	class Owner {
	public:
		virtual ~Owner() = default;
		virtual void frame_arrived(EthernetPort &port, const Frame &frame, bool bad_fcs) = 0;
		virtual void link_changed(EthernetPort &port) = 0;
	};

	// What the driver has set. A reset forgets it.
	struct Settings {
		PortType type = PortType::none;
		bool open = false;
		u32 frame_size = 0; // with the FCS
		bool ignore_fcs = false;
		bool blinking = false;
		ethernet::Speeds allowed_speeds = 0;
		bool speaks_v2 = false;
		bool parses_vxlan = false;
		bool pauses = false;
		u8 paused_priorities = 0;
		std::vector<eth::ClassSchedule> classes{};
		std::vector<eth::MacEntry> macs{};
		std::vector<eth::VlanEntry> vlans{};
		std::vector<eth::TypedGid> gids{};
	};

	// What a test has done to the port. A reset cures none of it.
	struct Faults {
		bool unplugged = false;
		u32 frames_to_damage = 0;
		u32 frames_to_cut = 0;
		u32 frames_to_starve = 0;
	};

	EthernetPort(Monitor &monitor, Owner &owner, u8 number, ethernet::Speeds speeds);

	// Back to power-on. The owner does not hear that the link goes.
	void reset();
	// Makes the link follow the settings and the faults.
	void update_link();

	u8 number() const { return number_; }
	bool is_ethernet() const { return settings.type == PortType::ethernet; }
	bool is_running() const { return is_ethernet() && settings.open; }

	// Each counts the frame, or the reason for dropping it.
	bool admit_outgoing(u64 size);
	void send(const Frame &frame);
	void count_loopback(const Frame &frame);
	void count_overflow();
	void count_length_drop();

	Settings settings;
	Faults faults;
	u64 wake_on_lan = 0; // kept in flash
	eth::PortStatistics statistics{};

private:
	void receive(const Frame &frame) override;
	void link_changed() override;

	Owner &owner_;
	u8 number_;
	ethernet::Speeds speeds_;
	u64 &frames_sent_;
	u64 &frames_received_;
	u64 &frames_dropped_;
};

} // namespace ridge::model::connectx
