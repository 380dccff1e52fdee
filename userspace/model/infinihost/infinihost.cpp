// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/infinihost/infinihost.hpp"

#include "model/infinihost/formats.hpp"
#include "ridge/hw/cqe.hpp"
#include "ridge/hw/port.hpp"
#include "ridge/hw/registers.hpp"

namespace ridge::model::infinihost {

namespace {

using ih::CqContext;
using ih::InitHca;
using ih::QpContext;
using Limits = ih::DeviceLimits;

constexpr u32 log_max_eq_size = 22;
constexpr u32 high_half = 32;

// Every access goes through the key, so a region that goes away takes the queue with it.
class RegionBuffer : public Buffer {
public:
	RegionBuffer(Regions &regions, const MemoryAccess &start) : regions_(regions), start_(start) {}

	bool read(u64 offset, std::span<u8> into) override
	{
		return regions_.read(at(offset, Right::local_read), into);
	}

	bool write(u64 offset, std::span<const u8> from) override
	{
		return regions_.write(at(offset, Right::local_write), from);
	}

private:
	MemoryAccess at(u64 offset, Right right) const
	{
		return {start_.key, start_.address + offset, start_.pd, right};
	}

	Regions &regions_;
	MemoryAccess start_;
};

constexpr u32 log_max_uar_growth = 4;

u32 log_page_size(const hw::Mpt &mpt)
{
	return mpt.get(ih::Mpt::log_page_size) + hw::log_icm_page_size;
}

} // namespace

InfiniHost::InfiniHost(const Slot &slot, const CardSpec &spec, QueueFormat format)
	: Card(slot, spec), work_queues_(monitor(), adapter(), *this, format)
{
	CommandTable &table = commands();
	table.add(Opcode::query_fw, always, [this](Command &command) { query_firmware(command); });
	table.add(Opcode::init_port, while_open, [this](Command &command) { init_port(command); });
	table.add(Opcode::set_port, while_open, [this](Command &command) { set_port(command); });
	table.add(Opcode::conf_special_qp, while_open,
		  [this](Command &command) { configure_special_qps(command); });
	table.add(Opcode::sw2hw_cq, while_open, [this](Command &command) { hand_over_cq(command); });
	table.add(Opcode::modify_cq, while_open, [this](Command &command) { resize_cq(command); });
}

u64 InfiniHost::register_address(u64 offset) const
{
	return raw(config().bar_address(hw::register_bar) + offset);
}

void InfiniHost::query_firmware(Command &command) const
{
	using Info = hw::FirmwareInfo;
	Info info = spec().firmware;
	info.set(Info::error_buffer, register_address(info.get(Info::error_buffer)));
	describe_firmware(info);
	command.reply(info);
}

HcaSetup InfiniHost::read_setup(const hw::InitHca &request)
{
	HcaSetup setup = {
		.layout = {monitor(), request, spec().limits},
		.translations = {.relative_addresses = false, .log_min_page_size = hw::log_icm_page_size},
		.keys = {.log_page_size = log_page_size},
		.members = MemberList::flagged,
		.qps = {qp_fields(), qp_attributes, take_alternate_path,
			std::bind_front(&InfiniHost::start_qp, this)},
	};
	HcaLayout &layout = setup.layout;
	responder_base_ = request.get(InitHca::responder_base);
	// Linux counts through the whole field, even on cards that report fewer PDs.
	layout.max_pds = hw::Mpt::pd.max + 1;
	layout.group_buckets = request.get(InitHca::group_buckets);
	// This field counts them, though Linux takes it for a logarithm.
	layout.eqs.reserved = spec().limits.get(Limits::log_reserved_eqs);
	// INIT_HCA gives this table no size. Linux has an entry for every QP, and iPXE only for its own.
	layout.loose.push_back(
		{"responder", responder_base_, layout.qps.contexts.entries, ih::responder_entry_size});
	// A UAR is as large as the host's page.
	log_uar_growth_ = request.get(InitHca::log_uar_page_size);
	if (log_uar_growth_ > log_max_uar_growth)
		refuse(Status::bad_parameter, "UAR pages above 64 KiB are not modelled");
	layout.max_uars >>= log_uar_growth_;
	finish_setup(request, setup);
	layout.others.push_back({"UAR scratch", request.get(InitHca::uar_scratch_base), layout.max_uars,
				 spec().limits.get(Limits::uar_scratch_entry_size)});
	return setup;
}

void InfiniHost::write_uar(UarIndex page, u32 offset, std::span<const u8> data)
{
	offset += raw(page) % (1U << log_uar_growth_) * hw::uar_page_size;
	page = UarIndex{raw(page) >> log_uar_growth_};
	if (const auto doorbell = latch().write(page, offset, data))
		ring(page, DoorbellLatch::start_of(offset), *doorbell);
}

void InfiniHost::init_port(Command &command)
{
	using hw::InitPort;
	const u8 port = port_in(command);
	const auto request = command.read_mailbox<InitPort>();
	if (request.get(InitPort::gids) > spec().node.guids ||
	    request.get(InitPort::pkeys) > spec().node.pkeys)
		refuse(Status::bad_parameter, "the port's tables are not that large");

	adapter().configure_port(port, {.max_mtu = require_mtu(request.get(InitPort::mtu)),
					.data_vls = require_vls(request.get(InitPort::vls))});
	adapter().open_port(port);
}

void InfiniHost::set_port(Command &command)
{
	using hw::SetPort;
	const u8 port = port_in(command);
	const auto request = command.read_mailbox<SetPort>();
	adapter().configure_port(port,
				 {.capability_mask = request.get(SetPort::capability_mask),
				  .reset_qkey_violations = request.get(SetPort::reset_qkey_violations)});
}

void InfiniHost::configure_special_qps(const Command &command)
{
	const auto type = static_cast<ih::SpecialQpType>(command.opcode_modifier());
	if (type != ih::SpecialQpType::smi && type != ih::SpecialQpType::gsi)
		refuse(Status::bad_parameter, "raw QPs are not modelled");
	hca().qps.set_special(type == ih::SpecialQpType::smi ? SpecialQp::smi : SpecialQp::gsi,
			      command.modifier(), ih::special_qp_block);
}

// A program chooses the key of its own queues, so a bad one is not the driver's fault.
std::unique_ptr<Buffer> InfiniHost::open_region(const MemoryAccess &start, u64 size)
{
	if (!hca().regions.permits(start, size))
		refuse(Status::bad_parameter, "key %#x does not give PD %#x its queue", start.key,
		       raw(start.pd));
	return std::make_unique<RegionBuffer>(hca().regions, start);
}

void InfiniHost::hand_over_eq(Command &command, const hw::EqContext &context, PdNumber pd, u32 armed_state,
			      const std::function<void()> &before_interrupt)
{
	using ih::EqContext;
	const u32 log_size = context.get(EqContext::log_size);
	const u32 line = context.get(EqContext::interrupt);
	require_size("an EQ", log_size, log_max_eq_size);
	const bool armed = context.get(EqContext::state) == armed_state;
	const bool has_line = line >= EqContext::msix_interrupt_base || line == spec().interrupt_pin;
	if (armed && !has_line)
		refuse(Status::bad_parameter, "an armed EQ needs an MSI-X vector or the card's pin");
	if (command.modifier() < 1U << spec().limits.get(Limits::log_reserved_eqs))
		monitor().lapse(Rule::reserved_objects, "Linux leaves EQ %#x to the firmware",
				command.modifier());

	const auto interrupt = [this, line, before_interrupt] {
		before_interrupt();
		if (line >= EqContext::msix_interrupt_base)
			master().send_msix(line - EqContext::msix_interrupt_base);
		else if (line == spec().interrupt_pin)
			master().set_pin(true);
	};
	EntryRing ring{open_eq_buffer(context, pd), log_size, hw::eqe_size, Ownership::handed_back};
	hca().events.create(command, {context, std::move(ring), armed, interrupt});
}

std::unique_ptr<Buffer> InfiniHost::open_eq_buffer(const hw::EqContext &context, PdNumber pd)
{
	using ih::EqContext;
	const u64 size = u64{hw::eqe_size} << context.get(EqContext::log_size);
	if (!context.get(EqContext::translated))
		return std::make_unique<BusBuffer>(master(), BusAddress{context.get(EqContext::start)}, size);

	const MemoryAccess start{context.get(EqContext::lkey), context.get(EqContext::start), pd,
				 Right::local_write};
	if (!hca().regions.permits(start, size))
		refuse(Rule::key_match, Status::bad_parameter, "key %#x does not give PD %#x its EQ",
		       start.key, raw(pd));
	return open_region(start, size);
}

EntryRing InfiniHost::open_cq_ring(const hw::CqContext &context, PdNumber pd)
{
	const u32 log_size = context.get(CqContext::log_size);
	require_size("a CQ", log_size, spec().limits.get(Limits::log_max_cq_size));
	const MemoryAccess start{context.get(CqContext::lkey), context.get(CqContext::start), pd,
				 Right::local_write};
	return {open_region(start, u64{hw::cqe_size} << log_size), log_size, hw::cqe_size,
		Ownership::handed_back};
}

void InfiniHost::hand_over_cq(Command &command)
{
	const auto context = command.read_mailbox<hw::CqContext>();
	if (raw(context.get(CqContext::number)) != command.modifier())
		refuse(Status::bad_parameter, "a CQ needs its own number in its context");

	CqSetup setup{context, open_cq_ring(context, context.get(CqContext::pd)), encode_cqe};
	finish_cq(context.get(CqContext::number), setup);
	create_cq(command, std::move(setup));
}

void InfiniHost::resize_cq(Command &command)
{
	CompletionQueue &cq = cq_in(command);
	if (command.opcode_modifier() != CqContext::resize)
		refuse(Status::bad_parameter, "modifier %u is not modelled", command.opcode_modifier());
	const PdNumber pd = record_from<hw::CqContext>(cq.entry.stored())->get(CqContext::pd);
	cq.resize(open_cq_ring(command.read_mailbox<hw::CqContext>(), pd), std::nullopt);
}

void InfiniHost::hand_over_srq(Command &command, std::span<const u8> context, PdNumber pd, SrqBuffers buffers)
{
	hca().layout.require_usable(buffers.uar);
	create_srq(command, context, pd,
		   [&](SrqNumber number) { return work_queues_.create_srq(number, pd, std::move(buffers)); });
}

void InfiniHost::start_qp(QpNumber number, const hw::QpContext &context, const QpAttributes &attributes)
{
	if (attributes.service == Service::xrc)
		refuse(Status::bad_parameter, "InfiniHost has no XRC");
	const IcmAddress responder{raw(responder_base_) >> high_half << high_half |
				   context.get(QpContext::responder_address)};
	if (!context_memory().backs(responder, ih::responder_entry_size))
		refuse(Rule::icm_mapped, Status::icm_error, "no memory behind the responder entry at %#llx",
		       raw(responder));

	QpBuffers buffers;
	buffers.uar = context.get(QpContext::uar);
	buffers.buffer = open_region({context.get(QpContext::wqe_lkey),
				      u64{context.get(QpContext::wqe_base_high)} << high_half, attributes.pd,
				      Right::local_read},
				     0);
	finish_qp(context, attributes, buffers);
	if (!work_queues_.create_qp(number, attributes, std::move(buffers)))
		refuse(Status::bad_parameter, "QP %#x has an impossible shape", raw(number));
}

} // namespace ridge::model::infinihost
