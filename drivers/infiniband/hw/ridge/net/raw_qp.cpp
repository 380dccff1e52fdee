// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/raw_qp.hpp"

namespace ridge::net {
namespace {

using Context = eth::QpContext;
using cx::ScheduleQueue;

constexpr u32 log_stride_of(u32 bytes)
{
	return log2_up(bytes) - hw::log_min_stride;
}

} // namespace

Status RawQp::prepare(std::size_t bytes)
{
	KernelQueues &memory = parts_.nic.adapter.kernel;
	ring_ = TRY(memory.ring(bytes, parts_.nic.pd(), Rings::Writer::driver));
	record_ = TRY(memory.record(RecordUse::receive));
	return {};
}

void RawQp::describe(const RawQpSpec &spec, hw::QpContext &context) const
{
	const EthernetCapabilities &can = parts_.nic.adapter.capabilities.ethernet;
	// Each port counts its traffic in the set of its own index. The highest index counts nothing.
	const u32 counter = can.counts_by_qp ? parts_.port - 1 : cx::QpPath::counter_index.max;
	context.set(Context::service, hw::QpService::mlx)
		.set(Context::local_qp, spec.number)
		.set(Context::pd, parts_.nic.pd())
		.set(Context::uar, spec.uar)
		.set(Context::send_cq, spec.cq)
		.set(Context::receive_cq, spec.cq)
		.set(Context::mtu, Context::raw_mtu)
		.set(Context::log_max_message, Context::raw_log_max_message)
		.set(Context::log_send_size, log2_up(spec.send_depth))
		.set(Context::log_send_stride, log_stride_of(cx::wqe_block_size))
		.set(Context::record, record_.bus)
		.set(Context::log_page_size, page_shift - hw::log_icm_page_size)
		.set(Context::mtt_offset, ring_.place().mtt_address)
		.set(Context::primary_path, hw::QpPath{}.set(cx::QpPath::counter_index, counter))
		.set(Context::primary_schedule, ScheduleQueue{}
							.set(ScheduleQueue::whole, ScheduleQueue::usual_class)
							.set(ScheduleQueue::port_index, parts_.port - 1))
		.set(Context::link_type, eth::LinkType::ethernet)
		.set(Context::keep_tag, !parts_.settings.strips_tags);

	if (spec.receive_depth > 0)
		context.set(Context::log_receive_size, log2_up(spec.receive_depth))
			.set(Context::log_receive_stride, log_stride_of(spec.receive_stride))
			.set(Context::receives, can.offloads_vxlan ? Context::with_and_without_tunnels : 0)
			.set(Context::keep_fcs, can.keeps_fcs);
	if (spec.rss)
		context.set(Context::is_rss, true).set(Context::rss, *spec.rss);
	else if (can.checks_loopback_source && can.counts_by_qp)
		context.set(Context::source_is_counter, true)
			.set(Context::check_multicast_source, !parts_.settings.loops_back);
}

// Each transition carries the whole context, and no optional field.
Status RawQp::start(const RawQpSpec &spec)
{
	static constexpr std::pair<hw::Opcode, hw::QpState> transitions[] = {
		{hw::Opcode::rst2init_qp, hw::QpState::init},
		{hw::Opcode::init2rtr_qp, hw::QpState::rtr},
		{hw::Opcode::rtr2rts_qp, hw::QpState::rts},
	};
	Adapter &adapter = parts_.nic.adapter;
	const EventSources sources = adapter.interrupts().sources();
	entry_ = TRY(adapter.numbers.qps.back(spec.number));
	quarantine_ = adapter.events.quarantine(sources);

	hw::QpContext context{};
	hw::QpMailbox mailbox{};
	describe(spec, context);
	for (const auto &[opcode, state] : transitions) {
		context.set(Context::state, state);
		mailbox.set(hw::QpMailbox::context, context);
		TRY(adapter.firmware.execute({.opcode = opcode, .input_modifier = raw(spec.number)},
					     bytes_of(mailbox)));
		if (!live_)
			live_ = Undo{adapter.firmware, adapter.chip.qps.reset(spec.number)};
	}
	subscription_ = TRY(adapter.events.subscribe({Subject::qp, raw(spec.number), sources}, *this));
	return {};
}

void RawQp::stop()
{
	subscription_ = {};
	live_ = {};
}

void RawQp::on_event(const hw::Eqe &event)
{
	using enum hw::EventType;
	const hw::EventType type = event.get(hw::Eqe::type);
	if (type == qp_fatal || type == qp_invalid_request || type == qp_access_error)
		parts_.owner.on_stall();
}

} // namespace ridge::net
