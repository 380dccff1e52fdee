// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/clock.hpp"

#include "ridge/hw/connectx/registers.hpp"

namespace ridge::net {
namespace {

using Registers = hw::connectx::Clock;

constexpr long long nanoseconds_per_second = 1'000'000'000;
// The ticks take days to wrap. This is short so that a crash of the card loses little.
constexpr Milliseconds upkeep_interval = seconds(10);

} // namespace

Status Clock::attach(Adapter &adapter)
{
	const ClockCapabilities &can = adapter.capabilities.clock;
	if (can.kilohertz == 0 || !can.registers)
		return {};
	registers_ = TRY(Mmio::map(*can.registers, sizeof(Registers)));
	{
		const auto held = lock_.hold();
		catch_up();
		if (!exists()) {
			factor_ = ticks_to_nanoseconds_ = (1'000'000ULL << fraction_bits) / can.kilohertz;
			nanoseconds_ = ktime_get_real_ns();
		}
		adapter_ = &adapter;
		ticks_ = read_ticks().value_or(0);
	}
	upkeep_.run_after(upkeep_interval);
	return registered_ ? Status{} : publish(*adapter.pci.log());
}

void Clock::detach()
{
	upkeep_.cancel();
	{
		const auto held = lock_.hold();
		catch_up();
		adapter_ = nullptr;
	}
	registers_ = {};
}

template <class Change> int Clock::adjust(Change change)
{
	const auto held = lock_.hold();
	catch_up();
	change(*this);
	return 0;
}

// A kernel without PTP registers nothing, and timestamps still work.
Status Clock::publish(device &parent)
{
	description_ = {.clock = this};
	ptp_clock_info &info = description_.info;
	info.owner = this_module();
	snprintf(info.name, sizeof(info.name), "ridge ptp");
	info.max_adj = nanoseconds_per_second / 10;
	info.adjfine = [](ptp_clock_info *own, long scaled_ppm) {
		return of(own).adjust([=](Clock &clock) {
			// The argument has 16 bits of fraction.
			const auto nominal = static_cast<long long>(clock.ticks_to_nanoseconds_);
			clock.factor_ =
				nominal +
				static_cast<long long>(__int128{nominal} * scaled_ppm >> 16) / 1'000'000;
		});
	};
	info.adjtime = [](ptp_clock_info *own, long long step) {
		return of(own).adjust([=](Clock &clock) { clock.nanoseconds_ += step; });
	};
	info.settime64 = [](ptp_clock_info *own, const timespec64 *time) {
		return of(own).adjust([=](Clock &clock) {
			clock.nanoseconds_ = u64{nanoseconds_per_second} * time->tv_sec + time->tv_nsec;
		});
	};
	info.gettimex64 = [](ptp_clock_info *own, timespec64 *time, ptp_system_timestamp *system) {
		ptp_read_system_prets(system);
		return of(own).adjust([=](Clock &clock) {
			ptp_read_system_postts(system);
			*time = {static_cast<long long>(clock.nanoseconds_ / nanoseconds_per_second),
				 static_cast<long>(clock.nanoseconds_ % nanoseconds_per_second)};
		});
	};
	info.enable = [](auto...) { return -EOPNOTSUPP; };
	registered_ = decltype(registered_){TRY(from_error_pointer(ptp_clock_register(&info, &parent)))};
	return {};
}

// Nothing if the card is away, or may be resetting (rule 1).
std::optional<u64> Clock::read_ticks()
{
	lock_.assert_held();
	if (!adapter_ || adapter_->firmware.is_stopping())
		return std::nullopt;
	u32 high = ~0U, low = 0;
	adapter_->pci.unless_resetting([&] {
		high = registers_.read(Registers::high.offset);
		low = registers_.read(Registers::low.offset);
		if (const u32 later = registers_.read(Registers::high.offset);
		    later != std::exchange(high, later))
			low = registers_.read(Registers::low.offset);
		return true;
	});
	return high == ~0U ? std::nullopt : std::optional{u64{high} << 32 | low};
}

// `ticks` may lie a little before ticks_, and only its low bits count.
u64 Clock::nanoseconds_at(u64 ticks) const
{
	constexpr u32 unused_bits = 64 - Registers::timestamp_bits;
	const long long elapsed = static_cast<long long>((ticks - ticks_) << unused_bits) >> unused_bits;
	return nanoseconds_ + static_cast<u64>(__int128{elapsed} * factor_ >> fraction_bits);
}

void Clock::catch_up()
{
	const auto ticks = read_ticks();
	const u64 host = ktime_get_boottime_ns();
	nanoseconds_ = ticks ? nanoseconds_at(*ticks) : nanoseconds_ + (host - host_nanoseconds_);
	ticks_ = ticks.value_or(ticks_);
	host_nanoseconds_ = host;
}

void Clock::keep_up()
{
	adjust([](Clock &) {});
	upkeep_.run_after(upkeep_interval);
}

// When the low part wraps, the card's high part is one behind.
u64 Clock::nanoseconds_of(const hw::connectx::Cqe &completion)
{
	using hw::connectx::Cqe;
	const u64 low = completion.get(Cqe::timestamp_low);
	const u64 high = u64{completion.get(Cqe::timestamp_high)} + (low == 0);
	const auto held = lock_.hold();
	return nanoseconds_at(high << Cqe::timestamp_low_bits | low);
}

} // namespace ridge::net
