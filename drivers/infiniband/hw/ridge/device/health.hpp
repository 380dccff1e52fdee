// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A card as devlink shows it: its versions, and a health reporter that decides whether it is restarted.
#pragma once

#include "firmware/watchdog.hpp"

namespace ridge {

// What a card looked like just before it was fenced.
struct Autopsy {
	Fault fault{"none"};
	u32 pci_status_and_command = 0;
	std::array<u32, sizeof(hw::Hcr) / sizeof(u32)> command_register{};
	u32 error_dwords = 0;
	std::array<u32, ErrorBuffer::max_dwords> error_buffer{};
};

class Restartable {
public:
	virtual Status restart() = 0;

protected:
	~Restartable() = default;
};

class Health : Pinned {
public:
	explicit Health(Restartable &card) : card_(card) {}
	Status start(device &parent);

	void record(const Identity &identity);
	void record(const Autopsy &autopsy);

	// Reports the last autopsy. Unless the administrator has said otherwise, that restarts the card.
	void report();
	// For a restart that devlink did not ask for.
	void note_restart();

private:
	static const devlink_ops device_operations;
	static const devlink_health_reporter_ops reporter_operations;

	Status recover();
	Status describe_versions(devlink_info_req &request);
	void describe_failure(devlink_fmsg &message);

	template <class T> T copy_of(const T &member)
	{
		const auto held = lock_.hold();
		return member;
	}

	Restartable &card_;
	Relaxed<bool> is_in_error_;
	SpinLock<"ridge.health"> lock_; // Guards identity_ and autopsy_.
	Identity identity_{};
	Autopsy autopsy_;

	Handle<devlink, devlink_free> devlink_;
	Handle<devlink_health_reporter, devlink_health_reporter_destroy> reporter_;
	Handle<devlink, devlink_unregister> registration_;
};

} // namespace ridge
