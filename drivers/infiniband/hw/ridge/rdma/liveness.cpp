// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/liveness.hpp"

namespace ridge::rdma {

Status Liveness::start()
{
	notice_ = TRY(adapter_.firmware.notify_of_fence(*this));
	return {};
}

Status Liveness::map(vm_area_struct &area)
{
	TRY(require(!vma_is_writable(&area), EPERM, "the liveness page can only be read"));
	vma_forbid_writing(&area);

	const auto held = lock_.hold();
	if (!page_) {
		page_ = decltype(page_){alloc_zeroed_page()};
		TRY(require(bool{page_}, ENOMEM));
		new (page_address(page_.get())) extension::Liveness{.is_alive = is_alive_};
	}
	return from_errno(vma_insert_page(&area, page_.get()));
}

void Liveness::dismiss_processes()
{
	const auto held = lock_.hold();
	page_ = {};
}

void Liveness::retire(page *shared)
{
	auto *liveness = static_cast<extension::Liveness *>(page_address(shared));
	__atomic_store_n(&liveness->is_alive, 0, __ATOMIC_RELEASE);
	put_page(shared);
}

void Liveness::on_fenced()
{
	const auto held = lock_.hold();
	__atomic_store_n(&is_alive_, 0, __ATOMIC_RELEASE);
	page_ = {};
	waker_.run_now();
}

// It repeats, because a request that is posted later is flushed too. So posting pays nothing for this.
void Liveness::wake_consumers()
{
	constexpr Milliseconds interval{50};
	// A CQ's handler must not run twice at once, so the card's own last events go first.
	if (!std::exchange(has_drained_, true))
		adapter_.interrupts().drain();
	adapter_.events.stand_in_for_card(*adapter_.interrupts().sources().asynchronous);
	waker_.run_after(interval);
}

void Liveness::announce_death(ib_device &device)
{
	waker_.flush();
	const ib_event event{.device = &device, .event = IB_EVENT_DEVICE_FATAL};
	ib_dispatch_event(&event);
	ib_flush_events();
}

} // namespace ridge::rdma
