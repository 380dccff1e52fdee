// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Whether the card can still complete work, and what its consumers are owed once it cannot.
//
// The data path, in the kernel and in each process, reads one shared page, and flushes by itself when that
// says so. What it cannot do is wake a consumer that sleeps on an armed CQ.
#pragma once

#include "firmware/adapter.hpp"
#include "ridge/abi/extension.hpp"
#include "runtime/work.hpp"

namespace ridge::verbs {

class Liveness final : FenceListener, Pinned {
public:
	explicit Liveness(Adapter &adapter) : adapter_(adapter) {}
	~Liveness();
	Status start();

	const u32 *is_alive() const { return &shared_->is_alive; }
	// A process keeps the page for as long as it likes, also after the device is gone.
	Status map(vm_area_struct &area) const;

	// After a fence, while the device is registered. On return every consumer has been told.
	void announce_death(ib_device &device);

private:
	void on_fenced() override;
	void wake_consumers();

	Adapter &adapter_;
	Handle<page, put_page> page_;
	extension::Liveness *shared_ = nullptr;
	bool has_drained_ = false;
	Work<"ridge.liveness", Liveness> waker_{*this, &Liveness::wake_consumers};
	CommandEngine::FenceNotice notice_;
};

} // namespace ridge::verbs
