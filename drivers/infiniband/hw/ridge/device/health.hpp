// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A card as devlink shows it: its versions, its ports, its symptoms, and the health reporters that decide
// whether it is restarted, and whether stalled send queues are replaced.
#pragma once

#include "core/events/watchdog.hpp"
#include "device/symptoms.hpp"
#include "runtime/net_compat.hpp"

namespace ridge {

// What a card looked like just before it was fenced.
struct Autopsy {
	Fault fault{"none"};
	u32 pci_status_and_command = 0;
	std::array<u32, sizeof(hw::Hcr) / sizeof(u32)> command_register{};
	u32 error_dwords = 0;
	std::array<u32, ErrorBuffer::max_dwords> error_buffer{};
};

// What devlink can ask of a card.
class Managed {
public:
	virtual Status restart() = 0;
	virtual Status replace_stalled_queues() = 0;
	// No layer stands for sensing.
	virtual Status set_port_type(PortNumber port, std::optional<LinkLayer> layer) = 0;

protected:
	~Managed() = default;
};

class Health : Pinned {
public:
	Health(Managed &card, device &parent) : card_(card), parent_(parent), symptoms_(&parent) {}
	Status start();

	// Takes devlink's lock. Only a card that may run Ethernet gets a reporter for its queues.
	Status add_ports(PortNumber count, bool may_run_ethernet);
	std::span<devlink_port, max_ports> ports() { return ports_; }
	// Which RDMA device an InfiniBand port belongs to, if any. The caller keeps it alive until the next
	// call.
	void name_device(PortNumber port, ib_device *device);

	Symptoms &symptoms() { return symptoms_; }

	void record(const Identity &identity);
	void record(const Autopsy &autopsy);

	// Reports the last autopsy. Unless the administrator has said otherwise, that restarts the card.
	void report();
	// For a restart that devlink did not ask for.
	void note_restart();
	// Likewise for an Ethernet port's queues.
	void report_stall();

private:
	static const devlink_ops device_operations;
	static const devlink_health_reporter_ops reporter_operations;
	static const devlink_health_reporter_ops hardware_operations;
	static const devlink_health_reporter_ops queue_operations;
	static const devlink_port_ops port_operations;

	static int set_port_type(devlink_port *port, devlink_port_type type);
	static void remove_port(devlink_port *port);

	Status recover();
	Status describe_versions(devlink_info_req &request);
	void describe_failure(devlink_fmsg &message);

	template <class T> T copy_of(const T &member)
	{
		const auto held = lock_.hold();
		return member;
	}

	Managed &card_;
	device &parent_;
	Symptoms symptoms_;
	Relaxed<bool> is_in_error_;
	SpinLock<"ridge.health"> lock_; // Guards identity_ and autopsy_.
	Identity identity_{};
	Autopsy autopsy_;

	Handle<devlink, devlink_free> devlink_;
	Handle<devlink_health_reporter, devlink_health_reporter_destroy> reporter_;
	Handle<devlink_health_reporter, devlink_health_reporter_destroy> hardware_reporter_;
	Handle<devlink, devlink_unregister> registration_;
	Handle<devlink_health_reporter, devlink_health_reporter_destroy> queue_reporter_;
	std::array<devlink_port, max_ports> ports_{};
	std::array<Handle<devlink_port, remove_port>, max_ports> registered_ports_;
};

} // namespace ridge
