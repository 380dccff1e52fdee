// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// ConnectX event queues: one for asynchronous events and commands, and the rest for completions.
#include "chips/connectx/facets.hpp"
#include "ridge/hw/connectx/contexts.hpp"
#include "ridge/hw/connectx/registers.hpp"

namespace ridge::chips::connectx {
namespace {

using enum hw::EventType;
using Limits = cx::DeviceLimits;

using Hw2SwEq = Command<hw::Opcode::hw2sw_eq, EqNumber>;

constexpr u32 max_vectors = 128;

class Doorbells final : public EqDoorbells {
public:
	explicit Doorbells(Mmio doorbell) : doorbell_(std::move(doorbell)) {}

	void publish(u32 consumer_index) override { ring(consumer_index, false); }
	void publish_and_arm(u32 consumer_index) override { ring(consumer_index, true); }

private:
	void ring(u32 consumer_index, bool arm) const
	{
		doorbell_.write(0, cx::EqDoorbell::consumer_index.encode(consumer_index) |
					   cx::EqDoorbell::arm.encode(arm));
	}

	Mmio doorbell_;
};

} // namespace

EqFormat EventFacet::eq_format() const
{
	return {.entry_size = chip_.limits.get(Limits::large_eqes) ? 2 * hw::eqe_size : hw::eqe_size,
		.hands_entries_back = false};
}

EventHardware::QueueCount EventFacet::eq_count() const
{
	const u32 wanted = 1 + chip_.capabilities.port_count * num_online_cpus();
	return {.least = 2, .most = min(wanted, min(chip_.capabilities.eqs.available(), max_vectors))};
}

EqRole EventFacet::eq_role(u32 index) const
{
	if (index > 0)
		return completion_role(chip_.capabilities);

	u64 mask = object_and_port_events | srq_events |
		   event_mask(hw::EventType::command, operation_required, communication_channel,
			      function_reset, fatal_warning);
	if (chip_.limits.get(Limits::port_management_events))
		mask |= event_mask(port_management);
	if (chip_.limits.get(Limits::recoverable_error_events))
		mask |= event_mask(recoverable_error);
	return asynchronous_role(chip_.capabilities, mask);
}

Result<Box<EqDoorbells>> EventFacet::eq_doorbells(const EqSpec &spec, const Mmio &)
{
	auto doorbell = TRY(chip_.pci.map(Bar::doorbells, cx::EqDoorbell::bar_offset(spec.number),
					  sizeof(cx::EqDoorbell)));
	return TRY(make<Doorbells>(std::move(doorbell)));
}

Result<Undo> EventFacet::create_eq(const EqSpec &spec)
{
	using Context = cx::EqContext;
	const auto context = Context{}
				     .set(Context::state, Context::armed)
				     .set(Context::log_size, spec.log_depth)
				     .set(Context::interrupt, spec.msi_x_vector.value_or(0))
				     .set(Context::log_page_size, log_icm_pages_per_page)
				     .set(Context::mtt_offset, spec.ring.mtt_address);
	return chip_.firmware.hand_over(command::Sw2HwEq{spec.number}, context,
					Hw2SwEq{spec.number, hw::no_output_mailbox});
}

bool EventFacet::acknowledge_intx()
{
	chip_.interrupt_clear.write();
	return true;
}

} // namespace ridge::chips::connectx
