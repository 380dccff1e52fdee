// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A QP's creation, destruction and events.
#include "rdma/qp.hpp"

#include "rdma/ah.hpp"
#include "rdma/cq.hpp"
#include "rdma/srq.hpp"
#include "rdma/xrcd.hpp"
#include "ridge/hw/ib/packet.hpp"

namespace ridge::rdma {
namespace {

// Only the driver itself can give this flag.
constexpr u32 roce_v2_flag = IB_QP_CREATE_RESERVED_START;

Result<QpKind> kind_of(ib_qp_type type)
{
	switch (type) {
	case IB_QPT_RC:
		return QpKind::rc;
	case IB_QPT_UC:
		return QpKind::uc;
	case IB_QPT_UD:
		return QpKind::ud;
	case IB_QPT_XRC_INI:
		return QpKind::xrc_sender;
	case IB_QPT_XRC_TGT:
		return QpKind::xrc_target;
	case IB_QPT_SMI:
		return QpKind::smi;
	case IB_QPT_GSI:
		return QpKind::gsi;
	case IB_QPT_RAW_PACKET:
		return QpKind::raw;
	default:
		return refuse(EOPNOTSUPP, "there are no QPs of type %u", type);
	}
}

queue::Transport transport_of(const QpSpec &spec)
{
	using enum queue::Transport;
	if (spec.is_special())
		return management;
	if (spec.is_xrc())
		return xrc;
	if (spec.kind == QpKind::raw)
		return raw;
	return spec.kind == QpKind::rc ? rc : spec.kind == QpKind::uc ? uc : ud;
}

// The receive sizes count even with an SRQ, because the mthca provider leaves room for them in its buffer.
queue::QpDemand demand_of(const ib_qp_init_attr &init, const QpSpec &spec)
{
	return {.transport = transport_of(spec),
		.send_requests = init.cap.max_send_wr,
		.receive_requests = init.cap.max_recv_wr,
		.send_entries = init.cap.max_send_sge,
		.receive_entries = init.cap.max_recv_sge,
		.inline_bytes = init.cap.max_inline_data,
		.uses_srq = init.srq || spec.is_xrc(),
		.is_privileged = spec.is_kernel,
		.uses_lso = spec.segments_sends};
}

// By QpEvent.
constexpr std::array event_types{IB_EVENT_PATH_MIG,
				 IB_EVENT_PATH_MIG_ERR,
				 IB_EVENT_COMM_EST,
				 IB_EVENT_SQ_DRAINED,
				 IB_EVENT_QP_LAST_WQE_REACHED,
				 IB_EVENT_QP_REQ_ERR,
				 IB_EVENT_QP_ACCESS_ERR,
				 IB_EVENT_QP_FATAL};
static_assert(event_types.size() == raw(QpEvent::fatal) + 1);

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

Status Qp::start(ib_qp_init_attr &init, ib_udata *udata)
{
	QpSpec spec{.kind = TRY(kind_of(init.qp_type)), .signals_all = init.sq_sig_type == IB_SIGNAL_ALL_WR};
	QpListener &listener = *this;
	qp_ = TRY(Slab<core::Qp>::make(device_.adapter(), listener));
	if (init.rwq_ind_tbl)
		TRY(prepare_spreader(init, spec, udata));
	else
		TRY(spec.kind == QpKind::xrc_target ? prepare_xrc_target(init, spec)
						    : prepare_queues(init, spec, udata));

	ib().qp_num = raw(number());
	if (spec.is_special()) {
		ib().qp_num = raw(spec.kind == QpKind::smi ? hw::ib::smi_qp : hw::ib::gsi_qp);
		Pd::of(ib().pd).has_special_qps.store(true);
	}
	sends_directly_ = receives_directly_ = spec.is_kernel;
	if (spec.kind == QpKind::gsi && !spec.is_for_roce_v2 && device_.port(init.port_num).is_ethernet() &&
	    device_.capabilities().ethernet.has_roce_v2)
		TRY(add_roce_v2_twin(init));
	return qp_->start();
}

Status Qp::add_roce_v2_twin(const ib_qp_init_attr &init)
{
	ib_qp_init_attr sender = init;
	sender.create_flags |= roce_v2_flag;
	sender.cap.max_recv_wr = 1;
	extras_ = TRY(make<Extras>());
	extras_->roce_v2_twin =
		Handle<ib_qp, ib_destroy_qp>{TRY(from_error_pointer(ib_create_qp(ib().pd, &sender)))};
	sends_directly_ = false;
	return {};
}

// It has no queues, but its context must still name a buffer, and CQs.
Status Qp::prepare_spreader(const ib_qp_init_attr &init, QpSpec &spec, ib_udata *udata)
{
	client_ = &Context::client_of(ib().device, udata);
	TRY(require(spec.kind == QpKind::raw && client_->has_own_queues() && init.create_flags == 0 &&
			    !init.send_cq && init.cap.max_send_wr == 0,
		    EOPNOTSUPP,
		    "a QP with an indirection table is a process's raw QP, has no flags, and does not send"));
	TRY(require(&Pd::of(ib().pd).client() == client_, EINVAL, "a QP's PD is another client's"));

	const ib_rwq_ind_table &table = *init.rwq_ind_tbl;
	extras_ = TRY(make<Extras>());
	extras_->spread = TRY(abi::decode_spread(*udata, device_.capabilities().ethernet));
	extras_->spread.first = QpNumber{table.ind_tbl[0]->wq_num};
	extras_->spread.log_count = table.log_ind_tbl_size;

	const QpSpec &first = Wq::of(table.ind_tbl[0]).spec();
	spec.spread = &extras_->spread;
	spec.no_prefetch = true;
	spec.geometry = {.send = first.geometry.send};
	spec.pd = Pd::of(ib().pd).number();
	spec.uar = client_->uar();
	spec.send_cq = spec.receive_cq = first.receive_cq;
	return qp_->prepare(spec, device_.adapter().kernel);
}

Status Qp::prepare_queues(ib_qp_init_attr &init, QpSpec &spec, ib_udata *udata)
{
	client_ = &Context::client_of(ib().device, udata);
	spec.is_kernel = client_->is_privileged();
	spec.segments_sends = init.create_flags & IB_QP_CREATE_IPOIB_UD_LSO;
	spec.blocks_loopback = init.create_flags & IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK;
	spec.keeps_fcs = init.create_flags & IB_QP_CREATE_SCATTER_FCS;
	spec.is_for_roce_v2 = init.create_flags & roce_v2_flag;
	TRY(check_kind(init, spec));
	TRY(check_parts(init, spec));
	const abi::UserQp user = TRY(client_->read_qp(udata, demand_of(init, spec)));

	Cq &send_cq = Cq::of(init.send_cq);
	Cq &receive_cq = spec.is_xrc() ? send_cq : Cq::of(init.recv_cq);
	spec.no_prefetch = user.no_prefetch;
	spec.special_port = init.port_num;
	spec.geometry = user.geometry;
	spec.pd = Pd::of(ib().pd).number();
	spec.uar = client_->uar();
	spec.send_cq = send_cq.number();
	spec.receive_cq = receive_cq.number();
	if (init.srq)
		spec.srq = Srq::of(init.srq).number();
	if (init.create_flags & IB_QP_CREATE_NETIF_QP) {
		extras_ = TRY(make<Extras>());
		extras_->steered_number = TRY(device_.adapter().rules()->take_steered_number());
		spec.chosen_number = QpNumber{*extras_->steered_number};
	}

	charge_ =
		TRY(client_->charge_for_queue(spec.geometry.bytes + spec.geometry.id_count() * sizeof(u64)));
	RequestedMemory memory{*client_, user.ring, user.receive_record, user.send_record};
	TRY(qp_->prepare(spec, memory));
	if (!client_->has_own_queues())
		TRY(start_data_path(send_cq, receive_cq, init.srq));
	granted_ = user.granted;
	granted_.max_rdma_ctxs = init.cap.max_rdma_ctxs;
	init.cap = granted_;
	return {};
}

// The core makes it as if for the kernel, since it may outlive its process. But nobody posts to it, and it
// gets no privilege.
Status Qp::prepare_xrc_target(const ib_qp_init_attr &init, QpSpec &spec)
{
	const Capabilities &can = device_.capabilities();
	TRY(require(can.has.xrc, EOPNOTSUPP, "the card has no XRC"));
	TRY(check_flags(init.create_flags, loopback_flag(can)));
	TRY(require(init.xrcd != nullptr, EINVAL, "an XRC target QP has no domain"));
	const Xrcd &xrcd = Xrcd::of(init.xrcd);
	Cq &cq = Cq::of(xrcd.cq());
	client_ = &device_.xrc_target_client();
	spec.geometry = can.xrc.target_geometry;
	spec.pd = xrcd.pd();
	spec.uar = client_->uar();
	spec.send_cq = spec.receive_cq = cq.number();
	spec.xrcd = xrcd.number();

	TRY(qp_->prepare(spec, device_.adapter().kernel));
	return start_data_path(cq, cq, nullptr);
}

// Whether the card has such QPs, for this client.
Status Qp::check_kind(const ib_qp_init_attr &init, const QpSpec &spec) const
{
	const Capabilities &can = device_.capabilities();
	const bool is_ipoib = spec.is_kernel && spec.kind == QpKind::ud, is_raw = spec.kind == QpKind::raw;
	const auto only = [](bool is_there, u32 flag) { return is_there ? flag : 0; };
	TRY(check_flags(init.create_flags,
			loopback_flag(can) |
				only(is_ipoib && can.log_max_lso_size > 0, IB_QP_CREATE_IPOIB_UD_LSO) |
				only(is_ipoib && can.rules.steer_ipoib, IB_QP_CREATE_NETIF_QP) |
				only(is_raw && can.ethernet.keeps_fcs, IB_QP_CREATE_SCATTER_FCS) |
				only(spec.kind == QpKind::gsi && can.ethernet.has_roce_v2, roce_v2_flag)));
	TRY(require(!is_raw || (can.runs(LinkLayer::ethernet) && client_->has_own_queues()), EOPNOTSUPP,
		    "a raw QP needs an Ethernet port, and a process that posts for itself"));
	TRY(require(!spec.is_xrc() || (can.has.xrc && client_->has_own_queues()), EOPNOTSUPP,
		    "XRC needs a card that has it, and a process that posts for itself"));
	if (!spec.is_special())
		return {};
	TRY(require(spec.is_kernel, EINVAL, "QP0 and QP1 are the kernel's"));
	return require(device_.has_port(init.port_num), EINVAL, "there is no port %u", init.port_num);
}

// A kernel QP is privileged, and its queues' memory is the kernel's. Nothing of a process's may mix in.
Status Qp::check_parts(const ib_qp_init_attr &init, const QpSpec &spec) const
{
	const auto require_own = [](bool is_own, const char *what) {
		return require(is_own, EINVAL, "a QP's %s is missing, or is another client's", what);
	};
	TRY(require_own(ib().pd && &Pd::of(ib().pd).client() == client_, "PD"));
	TRY(require_own(init.send_cq && &Cq::of(init.send_cq).client() == client_, "send CQ"));
	if (!spec.is_xrc())
		TRY(require_own(init.recv_cq && &Cq::of(init.recv_cq).client() == client_, "receive CQ"));
	if (!init.srq)
		return {};
	TRY(require_own(&Srq::of(init.srq).client() == client_, "SRQ"));
	return require(!spec.is_xrc() && !spec.is_special() && init.srq->srq_type == IB_SRQT_BASIC, EINVAL,
		       "a QP of type %u cannot use an SRQ of type %u", init.qp_type, init.srq->srq_type);
}

Status Qp::start_data_path(Cq &send_cq, Cq &receive_cq, ib_srq *srq)
{
	const Adapter &adapter = device_.adapter();
	data_path_ = TRY(make<queue::QueuePair<Kernel>>());
	request_ids_ = TRY(Array<u64>::create(spec().geometry.id_count()));
	data_path_->init({
		.format = adapter.capabilities.format(),
		.geometry = spec().geometry,
		.number = number(),
		.owner = &ib(),
		.signal_all = spec().signals_all,
		.buffer = qp_->ring().view(),
		.buffer_key = qp_->ring().place().key,
		.uar = adapter.kernel.doorbells().unordered(),
		.ids = request_ids_.data(),
		.send_record = qp_->send_record().cpu,
		.receive_record = qp_->receive_record().cpu,
		.send_cq = send_cq.data_path(),
		.receive_cq = receive_cq.data_path(),
		.srq = srq ? Srq::of(srq).data_path() : nullptr,
	});
	if (spec().is_special())
		data_path_->set_link(device_.port(qp_->port()).is_ethernet(), false);
	pollable_ = TRY(device_.kernel_qps().insert(raw(number()), *data_path_));
	return {};
}

// The QP's completions are purged once the card can add no more, and while a poll can still find the QP.
Qp::~Qp()
{
	if (extras_)
		extras_->own_datagrams = {};
	if (qp_)
		qp_->stop();
	if (!pollable_)
		return;
	data_path_->discard_requests();
	client_->wait_for_polls();
}

void Qp::on_qp_event(QpEvent event)
{
	ib_event news{.device = ib().device, .element = {.qp = &ib()}, .event = event_types[raw(event)]};
	if (ib().event_handler)
		ib().event_handler(&news, ib().qp_context);
}

// The core's MAD layer posts one request at a time.
int Qp::send_indirectly(const ib_send_wr *requests, const ib_send_wr **refused)
{
	if (!spec().is_kernel)
		return to_errno(client_->post(*this, requests, refused));
	const bool is_v2 = requests && Ah::of(Kernel::as<ib_ud_wr>(*requests).ah).is_for_roce_v2();
	Qp &sender = is_v2 ? of(extras_->roce_v2_twin.get()) : *this;
	return -raw(sender.data_path_->post_send(requests, refused));
}

bool Qp::route(const ib_ud_wr &request, queue::ManagementRoute &route) const
{
	const Ah &ah = Ah::of(request.ah);
	const PortNumber port = qp_->port();
	route.is_smi = spec().kind == QpKind::smi;
	route.own_qkey = qkey_.load();
	route.source_gid = ah.source_gid();
	route.ethernet = ah.ethernet();
	if (ah.is_for_roce_v2() != spec().is_for_roce_v2)
		return false;
	route.virtual_lane = device_.adapter().port(port).lane_of(
		ah.handle().vector.get(hw::AddressVector::service_level));

	// A subnet manager closes a service level by mapping it to QP0's lane.
	if (!route.is_smi && route.virtual_lane == hw::ib::management_vl)
		return false;
	const u16 pkey_index = route.is_smi ? pkey_index_.load() : request.pkey_index;
	return ib_get_cached_pkey(&device_.ib(), port, pkey_index, &route.pkey) == 0;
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

} // namespace ridge::rdma
