// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A QP's creation, destruction, events and multicast groups.
#include "verbs/qp.hpp"

#include "ridge/hw/ib/packet.hpp"
#include "verbs/ah.hpp"
#include "verbs/cq.hpp"
#include "verbs/srq.hpp"
#include "verbs/xrcd.hpp"

namespace ridge::verbs {
namespace {

Result<queue::Transport> transport_of(ib_qp_type type)
{
	switch (type) {
	case IB_QPT_RC:
		return queue::Transport::rc;
	case IB_QPT_UC:
		return queue::Transport::uc;
	case IB_QPT_UD:
		return queue::Transport::ud;
	case IB_QPT_XRC_INI:
		return queue::Transport::xrc;
	case IB_QPT_SMI:
	case IB_QPT_GSI:
		return queue::Transport::management;
	default:
		return refuse(EOPNOTSUPP, "there are no QPs of type %u", type);
	}
}

// The receive sizes count even with an SRQ, because the mthca provider leaves room for them in its buffer.
queue::QpDemand demand_of(const ib_qp_init_attr &init, queue::Transport transport, Client client)
{
	return {.transport = transport,
		.send_requests = init.cap.max_send_wr,
		.receive_requests = init.cap.max_recv_wr,
		.send_entries = init.cap.max_send_sge,
		.receive_entries = init.cap.max_recv_sge,
		.inline_bytes = init.cap.max_inline_data,
		.uses_srq = init.srq || transport == queue::Transport::xrc,
		.is_privileged = client == Client::kernel,
		.uses_lso = (init.create_flags & IB_QP_CREATE_IPOIB_UD_LSO) != 0};
}

ib_event_type event_type_of(hw::EventType type)
{
	switch (type) {
	case hw::EventType::path_migrated:
		return IB_EVENT_PATH_MIG;
	case hw::EventType::communication_established:
		return IB_EVENT_COMM_EST;
	case hw::EventType::send_queue_drained:
		return IB_EVENT_SQ_DRAINED;
	case hw::EventType::last_wqe_reached:
		return IB_EVENT_QP_LAST_WQE_REACHED;
	case hw::EventType::path_migration_failed:
		return IB_EVENT_PATH_MIG_ERR;
	case hw::EventType::qp_invalid_request:
		return IB_EVENT_QP_REQ_ERR;
	case hw::EventType::qp_access_error:
		return IB_EVENT_QP_ACCESS_ERR;
	default:
		return IB_EVENT_QP_FATAL;
	}
}

u32 loopback_flag(const Capabilities &can)
{
	return can.multicast.blocks_loopback ? u32{IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK} : 0;
}

Status check_flags(u32 given, u32 known)
{
	return require((given & ~known) == 0, EOPNOTSUPP, "this kind of QP has no creation flags %#x",
		       given & ~known);
}

} // namespace

// The card first hears of a QP when it leaves the reset state.
Status Qp::start(ib_qp_init_attr &init, ib_udata *udata)
{
	Adapter &adapter = device_.adapter();
	spec_.type = init.qp_type;
	spec_.signals_all = init.sq_sig_type == IB_SIGNAL_ALL_WR;
	spec_.send_record = &send_record_;
	spec_.receive_record = &receive_record_;
	TRY(init.qp_type == IB_QPT_XRC_TGT ? start_xrc_target(init) : start_queues(init, udata));

	const EventSources sources = adapter.interrupts().sources();
	quarantine_ = adapter.events.quarantine(sources);
	subscription_ = TRY(adapter.events.subscribe({Subject::qp, raw(spec_.number), sources}, *this));
	return {};
}

Status Qp::start_queues(ib_qp_init_attr &init, ib_udata *udata)
{
	Adapter &adapter = device_.adapter();
	client_ = Context::client_of(udata);
	const bool is_direct = client_ == Client::direct;
	const queue::QpDemand demand = demand_of(init, TRY(transport_of(init.qp_type)), client_);
	TRY(check_kind(init));
	TRY(check_creation(init));
	if (client_ == Client::relayed)
		TRY(abi::decode_nothing(*udata));
	const auto user = is_direct ? TRY(device_.abi().decode_qp(*udata, adapter.capabilities, demand))
				    : abi::UserQp{};

	Cq &send_cq = Cq::of(init.send_cq);
	Cq &receive_cq = spec_.is_xrc() ? send_cq : Cq::of(init.recv_cq);
	spec_.is_kernel = client_ == Client::kernel;
	spec_.no_prefetch = user.no_prefetch;
	spec_.segments_sends = demand.uses_lso;
	spec_.geometry =
		is_direct ? user.geometry : TRY(abi::geometry_for(adapter.capabilities.qp_limits, demand));
	spec_.pd = Pd::of(core().pd).number();
	spec_.uar = udata ? Context::of(*udata).uar() : adapter.kernel_uar();
	spec_.send_cq = send_cq.number();
	spec_.receive_cq = receive_cq.number();
	if (init.srq)
		spec_.srq = Srq::of(init.srq).number();
	blocks_loopback_ = init.create_flags & IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK;

	TRY(take_number(init));
	TRY(is_direct ? adopt_memory(Context::of(*udata), user)
		      : allocate_memory(send_cq, receive_cq, init.srq));
	granted_.max_rdma_ctxs = init.cap.max_rdma_ctxs;
	init.cap = granted_;
	return {};
}

// The core makes it as if for the kernel, since it may outlive its process. But nobody posts to it, and it
// gets no privilege.
Status Qp::start_xrc_target(const ib_qp_init_attr &init)
{
	const Capabilities &can = device_.capabilities();
	TRY(require(can.has(IB_DEVICE_XRC), EOPNOTSUPP, "the card has no XRC"));
	TRY(check_flags(init.create_flags, loopback_flag(can)));
	TRY(require(init.xrcd != nullptr, EINVAL, "an XRC target QP has no domain"));
	const Xrcd &xrcd = Xrcd::of(init.xrcd);
	Cq &cq = Cq::of(xrcd.cq());
	client_ = Client::direct;
	spec_.geometry = can.xrc.target_geometry;
	spec_.pd = xrcd.pd();
	spec_.uar = device_.adapter().kernel_uar();
	spec_.send_cq = spec_.receive_cq = cq.number();
	spec_.xrcd = xrcd.number();

	number_ = TRY(device_.adapter().qps.take());
	core().qp_num = raw(*number_) | can.xrc.target_qp_bit;
	spec_.number = QpNumber{core().qp_num};
	TRY(allocate_memory(cq, cq, nullptr));
	granted_ = {};
	return {};
}

// Whether the card has such QPs, for this kind of client.
Status Qp::check_kind(const ib_qp_init_attr &init) const
{
	const Capabilities &can = device_.capabilities();
	const bool can_segment =
		can.log_max_lso_size > 0 && client_ == Client::kernel && spec_.type == IB_QPT_UD;
	TRY(check_flags(init.create_flags,
			loopback_flag(can) | (can_segment ? u32{IB_QP_CREATE_IPOIB_UD_LSO} : 0)));
	TRY(require(!init.rwq_ind_tbl, EOPNOTSUPP, "InfiniBand QPs have no indirection tables"));
	if (spec_.is_xrc())
		return require(can.has(IB_DEVICE_XRC) && client_ == Client::direct, EOPNOTSUPP,
			       "XRC needs a card that has it, and a process that posts for itself");
	return require(client_ != Client::relayed || spec_.type == IB_QPT_RC || spec_.type == IB_QPT_UD,
		       EOPNOTSUPP, "the kernel data path has no QPs of type %u", spec_.type);
}

// A kernel QP is privileged, and its queues' memory is the kernel's. Nothing of a process's may mix in.
Status Qp::check_creation(const ib_qp_init_attr &init) const
{
	const auto require_own = [this](bool is_own, const char *what) {
		return require(is_own, EINVAL,
			       "a QP's %s is missing, or is for another kind of client than %u", what,
			       raw(client_));
	};
	TRY(require_own(core().pd && Pd::of(core().pd).client() == client_, "PD"));
	TRY(require_own(init.send_cq && Cq::of(init.send_cq).client() == client_, "send CQ"));
	if (!spec_.is_xrc())
		TRY(require_own(init.recv_cq && Cq::of(init.recv_cq).client() == client_, "receive CQ"));
	if (init.srq) {
		TRY(require_own(Srq::of(init.srq).client() == client_, "SRQ"));
		TRY(require(!spec_.is_xrc() && !spec_.is_special() && init.srq->srq_type == IB_SRQT_BASIC,
			    EINVAL, "a QP of type %u cannot use an SRQ of type %u", spec_.type,
			    init.srq->srq_type));
	}
	// The kernel would have to read the process's memory to copy it.
	TRY(require(client_ != Client::relayed || init.cap.max_inline_data == 0, EINVAL,
		    "the kernel data path has no inline data, and %u bytes are wanted",
		    init.cap.max_inline_data));
	if (!spec_.is_special())
		return {};
	TRY(require(client_ == Client::kernel, EINVAL, "QP0 and QP1 are the kernel's"));
	return require(device_.capabilities().has_port(init.port_num), EINVAL, "there is no port %u",
		       init.port_num);
}

Status Qp::take_number(const ib_qp_init_attr &init)
{
	Adapter &adapter = device_.adapter();
	if (!spec_.is_special()) {
		number_ = TRY(adapter.qps.take());
		core().qp_num = raw(*number_);
	} else {
		// Consumers know it as QP0 or QP1. If it exists already, allocate_memory() finds its number
		// taken.
		core().qp_num = raw(spec_.type == IB_QPT_SMI ? hw::ib::smi_qp : hw::ib::gsi_qp);
		const u32 offset = core().qp_num * max_ports + init.port_num - 1;
		number_ =
			TRY(adapter.qps.back(QpNumber{raw(adapter.capabilities.first_special_qp) + offset}));
		port_.store(init.port_num);
		Pd::of(core().pd).has_special_qps.store(true);
	}
	spec_.number = *number_;
	return {};
}

Status Qp::allocate_memory(Cq &send_cq, Cq &receive_cq, ib_srq *srq)
{
	Adapter &adapter = device_.adapter();
	charge_ =
		TRY(Context::charge(client_, spec_.geometry.bytes + spec_.geometry.id_count() * sizeof(u64)));
	ring_ = TRY(adapter.rings.allocate(spec_.geometry.bytes, spec_.pd, Rings::Writer::driver));
	receive_record_ = TRY(adapter.kernel_records().allocate(receive_use()));
	send_record_ = TRY(adapter.kernel_records().allocate(RecordUse::send));
	request_ids_ = TRY(Array<u64>::create(spec_.geometry.id_count()));
	spec_.ring = ring_.place();

	data_path_.init({
		.format = adapter.capabilities.format(),
		.geometry = spec_.geometry,
		.number = spec_.number,
		.owner = &core(),
		.signal_all = spec_.signals_all,
		.buffer = ring_.view(),
		.buffer_key = spec_.ring.key,
		.uar = adapter.kernel_doorbells().unordered(),
		.ids = request_ids_.data(),
		.send_record = send_record_.cpu,
		.receive_record = receive_record_.cpu,
		.send_cq = send_cq.data_path(),
		.receive_cq = receive_cq.data_path(),
		.srq = srq ? Srq::of(srq).data_path() : nullptr,
	});
	pollable_ = TRY(device_.kernel_qps().insert(raw(spec_.number), data_path_));

	// A kernel request's addresses are bus addresses, which cannot be copied inline.
	granted_ = abi::capacity_of(spec_.geometry);
	granted_.max_inline_data = 0;
	return {};
}

Status Qp::adopt_memory(Context &context, const abi::UserQp &user)
{
	ring_ = TRY(device_.adapter().rings.adopt(device_.core(), user.ring, spec_.geometry.bytes));
	send_record_ = TRY(context.records().adopt(RecordUse::send, user.send_record));
	receive_record_ = TRY(context.records().adopt(receive_use(), user.receive_record));
	spec_.ring = ring_.place();
	granted_ = user.granted;
	return {};
}

// The QP's completions are purged once the card can add no more, and while a poll can still find the QP.
Qp::~Qp()
{
	subscription_ = {};
	open_port_ = {};
	live_ = {};
	if (pollable_)
		data_path_.enter(queue::QpState::reset);
	if (pollable_ && client_ == Client::relayed) {
		Cq::of(core().send_cq).wait_for_relayed_polls();
		Cq::of(core().recv_cq).wait_for_relayed_polls();
	}
}

Status Qp::attach(const ib_gid &group)
{
	return device_.adapter().multicast.attach(std::bit_cast<hw::ib::Gid>(group), spec_.number,
						  blocks_loopback_);
}

Status Qp::detach(const ib_gid &group)
{
	return device_.adapter().multicast.detach(std::bit_cast<hw::ib::Gid>(group), spec_.number);
}

void Qp::on_event(const hw::Eqe &event)
{
	ib_qp &qp = core();
	ib_event news{.device = qp.device,
		      .element = {.qp = &qp},
		      .event = event_type_of(event.get(hw::Eqe::type))};
	if (news.event == IB_EVENT_PATH_MIG)
		port_.store(alternate_port_.load());
	if (news.event == IB_EVENT_QP_LAST_WQE_REACHED)
		owes_last_wqe_event_.store(false);
	if (qp.event_handler)
		qp.event_handler(&news, qp.qp_context);
}

// A consumer with an SRQ waits for this before it destroys the QP.
void Qp::on_card_dead()
{
	if (owes_last_wqe_event_.load())
		on_event(hw::Eqe{}.set(hw::Eqe::type, hw::EventType::last_wqe_reached));
}

bool Qp::route(const ib_ud_wr &request, queue::ManagementRoute &route) const
{
	const Ah &ah = Ah::of(request.ah);
	const PortNumber port = port_.load();
	route.is_smi = spec_.type == IB_QPT_SMI;
	route.own_qkey = qkey_.load();
	route.source_gid = ah.source_gid();
	route.virtual_lane =
		device_.port(port).lane_of(ah.handle().vector.get(hw::AddressVector::service_level));

	// A subnet manager closes a service level by mapping it to QP0's lane.
	if (!route.is_smi && route.virtual_lane == hw::ib::management_vl)
		return false;
	const u16 pkey_index = route.is_smi ? pkey_index_.load() : request.pkey_index;
	return ib_get_cached_pkey(&device_.core(), port, pkey_index, &route.pkey) == 0;
}

bool Kernel::route(ib_qp *qp, const ib_send_wr &request, queue::ManagementRoute &route)
{
	return Qp::of(qp).route(as<ib_ud_wr>(request), route);
}

queue::Destination Kernel::destination(const ib_send_wr &request)
{
	const auto &datagram = as<ib_ud_wr>(request);
	return {Ah::of(datagram.ah).handle(), QpNumber{datagram.remote_qpn}, datagram.remote_qkey};
}

} // namespace ridge::verbs
