// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Whether the card can still complete work, and what its consumers are owed once it cannot.
//
// The data path reads one word, which for processes is in a shared page, and flushes by itself when that
// says so. What it cannot do is wake a consumer that sleeps on an armed CQ.
#pragma once

#include "core/adapter.hpp"
#include "ridge/abi/extension.hpp"
#include "runtime/rdma.hpp"
#include "runtime/work.hpp"

namespace ridge::rdma {

class Liveness final : FenceListener, Pinned {
public:
	explicit Liveness(Adapter &adapter) : adapter_(adapter) {}
	~Liveness() { dismiss_processes(); }
	Status start();

	const u32 *is_alive() const { return &is_alive_; }
	// A process keeps the page for as long as it likes, also after the device is gone.
	Status map(vm_area_struct &area);
	// For when the core has destroyed every process's objects. Later processes get a new page.
	void dismiss_processes();

	// After a fence, while the device is registered. On return every consumer has been told.
	void announce_death(ib_device &device);

private:
	static void retire(page *shared);

	void on_fenced() override;
	void wake_consumers();

	Adapter &adapter_;
	Mutex<"ridge.liveness.page"> lock_; // Guards the changes to what follows.
	u32 is_alive_ = 1;
	Handle<page, retire> page_;
	bool has_drained_ = false;
	Work<"ridge.liveness", Liveness> waker_{*this, &Liveness::wake_consumers};
	CommandEngine::FenceNotice notice_;
};

} // namespace ridge::rdma
