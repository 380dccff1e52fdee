// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The commands that hand ConnectX an EQ, a CQ, an SRQ or a QP.
#include "model/connectx/completions.hpp"
#include "model/connectx/connectx.hpp"
#include "ridge/hw/connectx/doorbell.hpp"
#include "ridge/hw/connectx/registers.hpp"

namespace ridge::model::connectx {

namespace {

using cx::CqContext;
using cx::QpContext;
using cx::ScheduleQueue;
using Limits = cx::DeviceLimits;

constexpr u32 ring_offset_unit = 32;
constexpr u32 work_queue_offset_unit = 64;
constexpr u32 log_max_eq_size = 22;

void set_schedule(Path &path, const ScheduleQueue &schedule)
{
	path.port = schedule.get(ScheduleQueue::port_index) + 1;
	path.service_level = schedule.get(ScheduleQueue::service_level);
}

RoceSettings roce_settings(const hw::QpContext &context)
{
	using Roce = eth::RoceContext;
	const bool is_tagged = context.get(Roce::is_tagged) && context.get(Roce::forces_vlan);
	return {.is_ethernet = context.get(Roce::link_type) == eth::LinkType::ethernet,
		.version = context.get(Roce::version),
		.mac_index = static_cast<u8>(context.get(Roce::mac_index)),
		.vlan_index = is_tagged ? std::optional<u8>{context.get(Roce::vlan_index)} : std::nullopt,
		.udp_source_port = context.get(Roce::udp_source_port),
		.shuns_own_counter =
			context.get(Roce::check_multicast_source) && context.get(Roce::source_is_counter),
		.stays_on_port = context.get(Roce::stays_on_port)};
}

QpAttributes qp_attributes(const hw::QpContext &context)
{
	const hw::QpPath path = context.get(QpContext::primary_path);
	QpAttributes attributes = shared_qp_attributes(context, path, context.get(QpContext::alternate_path));
	if (attributes.service == Service::mlx &&
	    context.get(eth::QpContext::link_type) == eth::LinkType::ethernet)
		attributes.service = Service::ethernet;
	attributes.pd = context.get(QpContext::pd);
	attributes.may_use_reserved_lkey = context.get(QpContext::reserved_lkey_enable);
	attributes.may_fast_register = context.get(QpContext::fast_register_enable);
	attributes.extended_operations = true;
	attributes.xrc_domain = context.get(QpContext::xrcd);
	attributes.counter_set = path.get(cx::QpPath::counter_index);
	attributes.rnr_retry = context.get(QpContext::rnr_retry);
	attributes.roce = roce_settings(context);
	attributes.path.destination_mac = context.get(eth::RoceContext::destination_mac);
	set_schedule(attributes.path, context.get(QpContext::primary_schedule));
	set_schedule(attributes.alternate.path, context.get(QpContext::alternate_schedule));
	return attributes;
}

void take_alternate_path(hw::QpContext &context)
{
	const u32 counter = context.get(QpContext::primary_path).get(cx::QpPath::counter_index);
	context.set(QpContext::primary_path,
		    context.get(QpContext::alternate_path).set(cx::QpPath::counter_index, counter))
		.set(QpContext::primary_schedule, context.get(QpContext::alternate_schedule));
}

class NoSends final : public SendQueue {
	std::optional<SendRequest> take() override { return std::nullopt; }
};

void moderate(CompletionQueue &cq, const hw::CqContext &context)
{
	cq.moderate(context.get(CqContext::moderation_count),
		    context.get(CqContext::moderation_microseconds) * 1us);
}

void add_roce_fields(QpFieldMap &fields)
{
	using Roce = eth::RoceContext;
	constexpr std::size_t mac = Roce::destination_mac.offset;
	fields.push_back({QpField::primary_path,
			  cx::QpMailbox::primary_path.mask,
			  {bits_of(Roce::link_type),
			   bits_of(Roce::is_tagged),
			   bits_of(Roce::vlan_index),
			   bits_of(Roce::forces_priority),
			   bits_of(Roce::forces_vlan),
			   {mac, 0xffff},
			   {mac + sizeof(u32), ~0U}}});
	fields.push_back({QpField::connection,
			  0,
			  {bits_of(Roce::version), bits_of(Roce::frames_name_source),
			   bits_of(Roce::check_multicast_source), bits_of(Roce::source_is_counter)}});
	fields.push_back({QpField::send_psn, 0, {bits_of(Roce::udp_source_port)}});
}

QpFieldMap qp_fields()
{
	using Flag = cx::QpMailbox;
	const auto schedule = [](auto part) { return bits_of(ScheduleQueue::whole, part.offset); };
	const auto counter = bits_of(cx::QpPath::counter_index, QpContext::primary_path.offset);

	QpFieldMap fields =
		shared_qp_fields(QpContext::primary_path.offset, QpContext::alternate_path.offset);
	fields.push_back(
		{QpField::schedule, Flag::schedule_queue.mask, {schedule(QpContext::primary_schedule)}});
	fields.push_back({QpField::schedule, Flag::counter_index.mask, {counter}});
	fields.push_back({QpField::alternate_path,
			  Flag::alternate_path.mask,
			  {schedule(QpContext::alternate_schedule)}});
	fields.push_back({QpField::retries, Flag::rnr_retry.mask, {bits_of(QpContext::rnr_retry)}});
	add_roce_fields(fields);
	return fields;
}

} // namespace

void ConnectX::add_context_commands()
{
	CommandTable &table = commands();
	table.add(Opcode::sw2hw_eq, while_open, [this](Command &command) { hand_over_eq(command); });
	table.add(Opcode::sw2hw_cq, while_open, [this](Command &command) { hand_over_cq(command); });
	table.add(Opcode::modify_cq, while_open, [this](Command &command) { modify_cq(command); });
	table.add(Opcode::sw2hw_srq, while_open, [this](Command &command) { hand_over_srq(command); });
	table.add(Opcode::query_srq, while_open,
		  [this](Command &command) { query_srq<cx::SrqContext>(command); });
	table.add(Opcode::conf_special_qp, while_open, [this](Command &command) {
		constexpr u32 qps_per_type = 2;
		const u32 first = command.modifier();
		hca().qps.set_special(SpecialQp::smi, first, cx::special_qp_block);
		hca().qps.set_special(SpecialQp::gsi, first ? first + qps_per_type : 0, qps_per_type);
	});
}

template <class Context, class Record>
std::unique_ptr<Buffer> ConnectX::open_queue(const Record &context, u32 page_offset_unit, u64 size)
{
	return hca().translations.open({context.get(Context::mtt_offset),
					context.get(Context::log_page_size) + hw::log_icm_page_size,
					u64{context.get(Context::page_offset)} * page_offset_unit, size});
}

void ConnectX::hand_over_eq(Command &command)
{
	using cx::EqContext;
	const auto context = command.read_mailbox<hw::EqContext>();
	const u32 log_size = context.get(EqContext::log_size);
	require_size("an EQ", log_size, log_max_eq_size);
	if (command.modifier() < hca().layout.first_eq_with_doorbell)
		refuse(Rule::eq_doorbell_pages, Status::bad_resource,
		       "the doorbell of EQ %#x is in a reserved UAR", command.modifier());

	const auto interrupt = [this, vector = context.get(EqContext::interrupt)] {
		if (master().msix_enabled())
			master().send_msix(vector);
		else
			master().set_pin(true);
	};
	EntryRing ring{open_queue<EqContext>(context, ring_offset_unit, u64{eqe_stride_} << log_size),
		       log_size, eqe_stride_, Ownership::by_lap};
	hca().events.create(command, {context, std::move(ring),
				      context.get(EqContext::state) == EqContext::armed, interrupt});
}

EntryRing ConnectX::open_cq_ring(const hw::CqContext &context)
{
	const u32 log_size = context.get(CqContext::log_size);
	require_size("a CQ", log_size, spec().limits.get(Limits::log_max_cq_size));
	return {open_queue<CqContext>(context, ring_offset_unit, u64{cqe_stride_} << log_size), log_size,
		cqe_stride_, Ownership::by_lap};
}

void ConnectX::hand_over_cq(Command &command)
{
	const auto context = command.read_mailbox<hw::CqContext>();
	if (context.get(CqContext::collapsed) || context.get(CqContext::ignore_overrun))
		refuse(Status::bad_parameter, "collapsed and overrunning CQs are not modelled");

	CqSetup setup{
		context, open_cq_ring(context), encode_cqe,
		open_cq_records(platform(), CqNumber{command.modifier()}, context.get(CqContext::record)),
		command.opcode_modifier() == CqContext::initialised_by_software};
	// Linux asks for timestamps without looking, so a card without a clock ignores the bit.
	if (context.get(CqContext::timestamps) && spec().limits.get(Limits::timestamps))
		setup.encode = [this](const Completion &completion) {
			return with_timestamp(encode_cqe(completion), clock());
		};
	create_cq(command, std::move(setup));
	moderate(cq_in(command), context);
}

void ConnectX::modify_cq(Command &command)
{
	CompletionQueue &cq = cq_in(command);
	const auto context = command.read_mailbox<hw::CqContext>();
	if (command.opcode_modifier() == CqContext::resize)
		return cq.resize(open_cq_ring(context), resize_marker());
	if (command.opcode_modifier() != CqContext::moderate)
		refuse(Status::bad_parameter, "modifier %u is not modelled", command.opcode_modifier());
	moderate(cq, context);
	++monitor().counter("moderation_changes");
}

void ConnectX::hand_over_srq(Command &command)
{
	using cx::SrqContext;
	const auto context = command.read_mailbox<SrqContext>();
	SrqBuffers buffers;
	buffers.ring = {context.get(SrqContext::log_size),
			context.get(SrqContext::log_stride) + hw::log_min_stride};
	require_size("an SRQ", buffers.ring.log_entries, spec().limits.get(Limits::log_max_srq_size));
	buffers.buffer = open_queue<SrqContext>(context, work_queue_offset_unit, buffers.ring.size());
	buffers.record = std::make_unique<BusBuffer>(master(), context.get(SrqContext::record),
						     sizeof(cx::ReceiveRecord));

	// A plain SRQ names CQ 0, which is the firmware's. Its domain may equal a real one.
	const CqNumber xrc_cq = context.get(SrqContext::xrc_cq);
	if (xrc_cq != CqNumber{})
		hca().cqs.require(xrc_cq);

	const PdNumber pd = context.get(SrqContext::pd);
	create_srq(command, bytes_of(context), pd,
		   [&](SrqNumber number) { return work_queues_.create_srq(number, pd, std::move(buffers)); });
	if (xrc_cq != CqNumber{})
		adapter().offer_to_xrc(SrqNumber{command.modifier()},
				       {static_cast<u16>(context.get(SrqContext::xrcd)), xrc_cq});
}

// Without a receive queue, Linux leaves nonsense in its fields.
void ConnectX::start_qp(QpNumber number, const hw::QpContext &context, const QpAttributes &attributes)
{
	const bool is_raw = attributes.service == Service::ethernet;
	const QpMaker make = is_raw ? nic_.raw_qp_maker(context) : QpMaker{};
	if (is_raw && context.get(eth::QpContext::is_rss))
		return adapter().create_qp(number, attributes, std::make_unique<NoSends>(), nullptr, make);

	const u32 log_max_size = spec().limits.get(Limits::log_max_qp_size);
	QpBuffers buffers;
	buffers.uar = context.get(QpContext::uar);
	buffers.no_prefetch = context.get(QpContext::no_prefetch);
	buffers.send = send_shape(context, log_max_size);
	u64 size = buffers.send.size();

	// A raw QP that only sends has the least receive queue that a context can state, and no room for it.
	if (has_receive_queue(attributes) && (!is_raw || context.get(QpContext::receive_shape) != 0)) {
		buffers.receive = receive_shape(context, log_max_size);
		size += buffers.receive.size();
		buffers.record = std::make_unique<BusBuffer>(master(), context.get(QpContext::record),
							     sizeof(cx::ReceiveRecord));
	}

	buffers.buffer = open_queue<QpContext>(context, work_queue_offset_unit, size);
	if (!work_queues_.create_qp(number, attributes, std::move(buffers), make))
		refuse(Status::bad_parameter, "QP %#x has an impossible shape", raw(number));
}

QpFormat ConnectX::qp_format()
{
	return {qp_fields(),
		qp_attributes,
		take_alternate_path,
		std::bind_front(&ConnectX::start_qp, this),
		std::bind_front(&Nic::check_ready, &nic_),
		spec().limits.get(Limits::roce_v2)};
}

} // namespace ridge::model::connectx
