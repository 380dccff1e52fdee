// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The table through which the RDMA core calls the driver. An entry only translates a call.
#include "rdma/ah.hpp"
#include "rdma/cq.hpp"
#include "rdma/flow.hpp"
#include "rdma/mad.hpp"
#include "rdma/monitoring.hpp"
#include "rdma/mr.hpp"
#include "rdma/mw.hpp"
#include "rdma/qp.hpp"
#include "rdma/srq.hpp"
#include "rdma/sysfs.hpp"
#include "rdma/xrcd.hpp"
#include "runtime/rdma_compat.hpp"

namespace ridge::rdma {
namespace {

// A teardown cannot fail: at worst it fences the card.
template <class Object>
constexpr auto destroy = [](auto *core, auto...) {
	Object::destroy(core);
	return 0;
};

template <class T> int store(Result<T> result, T *place)
{
	if (result)
		*place = *result;
	return -result.error().number;
}

Port &port_of(ib_device *device, u32 port)
{
	return Device::of(device).port(port);
}

constexpr void add_device_operations(ib_device_ops &ops)
{
	ops.device_group = &device_attributes;
	ops.get_dev_fw_str = format_firmware_version;
	ops.enable_driver = [](ib_device *device) { return to_errno(Device::of(device).enable()); };
	ops.query_device = [](ib_device *device, ib_device_attr *attributes, ib_udata *udata) {
		return to_errno(Device::of(device).query(*attributes, udata));
	};
	ops.modify_device = [](ib_device *device, int mask, ib_device_modify *change) {
		return to_errno(Device::of(device).modify(mask, *change));
	};
}

// The core has checked each port's number, except for a MAD's.
constexpr void add_port_operations(ib_device_ops &ops)
{
	ops.get_port_immutable = [](ib_device *device, u32 port, ib_port_immutable *immutable) {
		port_of(device, port).describe(*immutable);
		return 0;
	};
	ops.query_port = [](ib_device *device, u32 port, ib_port_attr *attributes) {
		return to_errno(port_of(device, port).query(*attributes));
	};
	ops.get_netdev = [](ib_device *device, u32 port) { return port_of(device, port).hold_interface(); };
	ops.modify_port = [](ib_device *device, u32 port, int mask, ib_port_modify *change) {
		return to_errno(port_of(device, port).modify(mask, *change));
	};
	ops.query_gid = [](ib_device *device, u32 port, int index, ib_gid *gid) {
		return store(port_of(device, port).gid(index), gid);
	};
	ops.query_pkey = [](ib_device *device, u32 port, u16 index, u16 *pkey) {
		return store(port_of(device, port).pkey(index), pkey);
	};
	ops.process_mad = [](ib_device *core, int flags, u32 port, const ib_wc *completion, const ib_grh *grh,
			     const ib_mad *mad, ib_mad *answer, auto...) -> int {
		Device &device = Device::of(core);
		if (!device.has_port(port))
			return IB_MAD_RESULT_FAILURE;
		return process_mad(device, origin_of(port, flags, completion, grh),
				   *reinterpret_cast<const hw::ib::Mad *>(mad),
				   *reinterpret_cast<hw::ib::Mad *>(answer));
	};
}

constexpr void add_context_operations(ib_device_ops &ops)
{
	ops.size_ib_ucontext = Context::allocation_size();
	ops.alloc_ucontext = [](ib_ucontext *context, ib_udata *udata) {
		return to_errno(Context::create(context, *udata));
	};
	ops.dealloc_ucontext = Context::destroy;
	ops.mmap = [](ib_ucontext *context, vm_area_struct *area) {
		return to_errno(Context::of(context).map(*area));
	};
	// Having this lets the core cut a process off, so that removal need not wait for it.
	ops.disassociate_ucontext = [](ib_ucontext *) {};
}

constexpr void add_memory_operations(ib_device_ops &ops)
{
	ops.size_ib_pd = Pd::allocation_size();
	ops.alloc_pd = [](ib_pd *pd, ib_udata *udata) { return to_errno(Pd::create(pd, udata)); };
	ops.dealloc_pd = destroy<Pd>;

	ops.get_dma_mr = [](ib_pd *pd, int access) {
		return to_error_pointer(Mr::add(*pd, Mr::AllBusAddresses{}, {0, ~0ULL}, access));
	};
	ops.reg_user_mr = [](ib_pd *pd, u64 address, u64 length, u64 start, int access, auto... rest) {
		if (has_dma_handle(rest...))
			return to_error_pointer<ib_mr>(Error{EOPNOTSUPP});
		return to_error_pointer(
			Mr::add(*pd, Mr::ProcessMemory{UserAddress{address}}, {start, length}, access));
	};
	ops.reg_user_mr_dmabuf = [](ib_pd *pd, u64 offset, u64 length, u64 start, int descriptor, int access,
				    auto... rest) {
		if (has_dma_handle(rest...))
			return to_error_pointer<ib_mr>(Error{EOPNOTSUPP});
		return to_error_pointer(
			Mr::add(*pd, Mr::DmaBuf{descriptor, offset}, {start, length}, access));
	};
	ops.dereg_mr = [](ib_mr *mr, ib_udata *udata) { return to_errno(Mr::remove(mr, udata)); };
}

constexpr void add_ah_operations(ib_device_ops &ops)
{
	ops.size_ib_ah = Ah::allocation_size();
	ops.create_ah = [](ib_ah *ah, rdma_ah_init_attr *init, ib_udata *) {
		return to_errno(Ah::create(ah, *init));
	};
	ops.destroy_ah = destroy<Ah>;
	ops.modify_ah = [](ib_ah *ah, rdma_ah_attr *address) {
		return to_errno(Ah::of(ah).modify(*address));
	};
	ops.query_ah = [](ib_ah *ah, rdma_ah_attr *address) {
		Ah::of(ah).query(*address);
		return 0;
	};
}

constexpr void add_cq_operations(ib_device_ops &ops)
{
	ops.size_ib_cq = Cq::allocation_size();
	ops.create_cq = [](ib_cq *cq, const ib_cq_init_attr *attributes, auto *request) {
		return to_errno(Cq::create(cq, *attributes, udata_of(request)));
	};
	ops.destroy_cq = destroy<Cq>;
	resize_cq_of(ops) = [](ib_cq *cq, auto completions, ib_udata *udata) {
		return to_errno(Cq::of(cq).resize(completions, udata));
	};
	ops.fill_res_cq_entry = [](sk_buff *message, ib_cq *cq) {
		return to_errno(describe(message, Cq::of(cq)));
	};
	ops.poll_cq = [](ib_cq *cq, int wanted, ib_wc *completions) {
		return Cq::of(cq).poll(wanted, completions);
	};
	ops.req_notify_cq = [](ib_cq *cq, ib_cq_notify_flags flags) { return Cq::of(cq).arm(flags); };
}

constexpr void add_srq_operations(ib_device_ops &ops)
{
	ops.size_ib_srq = Srq::allocation_size();
	ops.create_srq = [](ib_srq *srq, ib_srq_init_attr *init, ib_udata *udata) {
		return to_errno(Srq::create(srq, *init, udata));
	};
	ops.destroy_srq = destroy<Srq>;
	ops.modify_srq = [](ib_srq *srq, ib_srq_attr *attributes, ib_srq_attr_mask mask, ib_udata *) {
		return to_errno(Srq::of(srq).modify(*attributes, mask));
	};
	ops.query_srq = [](ib_srq *srq, ib_srq_attr *attributes) {
		return to_errno(Srq::of(srq).query(*attributes));
	};
	ops.post_srq_recv = [](ib_srq *srq, const ib_recv_wr *requests, const ib_recv_wr **refused) {
		return Srq::of(srq).post(requests, refused);
	};
}

constexpr void add_qp_operations(ib_device_ops &ops)
{
	ops.size_ib_qp = Qp::allocation_size();
	ops.create_qp = [](ib_qp *qp, ib_qp_init_attr *init, ib_udata *udata) {
		return to_errno(Qp::create(qp, *init, udata));
	};
	ops.destroy_qp = destroy<Qp>;
	ops.modify_qp = [](ib_qp *qp, ib_qp_attr *attributes, int mask, ib_udata *udata) {
		return to_errno(Qp::of(qp).modify(*attributes, mask, udata));
	};
	ops.query_qp = [](ib_qp *qp, ib_qp_attr *attributes, int, ib_qp_init_attr *init) {
		return to_errno(Qp::of(qp).query(*attributes, *init));
	};
	ops.fill_res_qp_entry = [](sk_buff *message, ib_qp *qp) {
		return to_errno(describe(message, Qp::of(qp)));
	};
	ops.attach_mcast = [](ib_qp *qp, ib_gid *group, u16) { return to_errno(Qp::of(qp).attach(*group)); };
	ops.detach_mcast = [](ib_qp *qp, ib_gid *group, u16) { return to_errno(Qp::of(qp).detach(*group)); };
	ops.post_send = [](ib_qp *qp, const ib_send_wr *requests, const ib_send_wr **refused) {
		return Qp::of(qp).post_send(requests, refused);
	};
	ops.post_recv = [](ib_qp *qp, const ib_recv_wr *requests, const ib_recv_wr **refused) {
		return Qp::of(qp).post_receive(requests, refused);
	};
}

constexpr ib_device_ops operations = [] {
	ib_device_ops ops{};
	add_device_operations(ops);
	add_port_operations(ops);
	add_context_operations(ops);
	add_memory_operations(ops);
	add_ah_operations(ops);
	add_cq_operations(ops);
	add_srq_operations(ops);
	add_qp_operations(ops);
	return ops;
}();

// The core and its consumers take a missing operation for a missing feature.
void add_optional_memory_operations(ib_device_ops &ops, const Capabilities &can)
{
	if (can.rewrites_regions)
		ops.rereg_user_mr = [](ib_mr *mr, int changes, u64 address, u64 length, u64 start, int access,
				       ib_pd *pd, ib_udata *) -> ib_mr * {
			const Status changed = Mr::of(mr).change(changes, Pd::of(pd), UserAddress{address},
								 {start, length}, access);
			return changed ? nullptr : to_error_pointer<ib_mr>(changed.error());
		};
	if (can.max_fast_pages > 0) {
		ops.alloc_mr = [](ib_pd *pd, ib_mr_type type, u32 pages) {
			if (type != IB_MR_TYPE_MEM_REG)
				return to_error_pointer<ib_mr>(Error{EINVAL});
			return to_error_pointer(Mr::add(*pd, Mr::FastPages{pages}, {}, 0));
		};
		ops.map_mr_sg = [](ib_mr *mr, scatterlist *elements, int count, unsigned int *offset) {
			return Mr::of(mr).list_pages(elements, count, offset);
		};
	}
	if (can.has.windows()) {
		ops.size_ib_mw = Mw::allocation_size();
		ops.alloc_mw = [](ib_mw *mw, ib_udata *) { return to_errno(Mw::create(mw)); };
		ops.dealloc_mw = destroy<Mw>;
	}
}

void add_ethernet_operations(ib_device_ops &ops, const EthernetCapabilities &can)
{
	ops.add_gid = [](const ib_gid_attr *gid, void **) {
		return to_errno(port_of(gid->device, gid->port_num).ethernet().add_gid(*gid));
	};
	ops.del_gid = [](const ib_gid_attr *gid, void **) {
		port_of(gid->device, gid->port_num).ethernet().remove_gid(gid->index);
		return 0;
	};
	if (can.max_spread == 0)
		return;

	ops.create_wq = [](ib_pd *pd, ib_wq_init_attr *init, ib_udata *udata) {
		return to_error_pointer(Wq::add(*pd, *init, udata));
	};
	ops.modify_wq = [](ib_wq *wq, ib_wq_attr *attributes, u32 mask, ib_udata *udata) {
		return to_errno(Wq::of(wq).modify(*attributes, mask, *udata));
	};
	ops.destroy_wq = [](ib_wq *wq, ib_udata *) {
		Wq::free(wq);
		return 0;
	};
	ops.size_ib_rwq_ind_table = sizeof(ib_rwq_ind_table);
	ops.create_rwq_ind_table = [](ib_rwq_ind_table *table, ib_rwq_ind_table_init_attr *init,
				      ib_udata *udata) {
		const Status read = abi::decode_nothing(*udata);
		return to_errno(read ? Wq::check_table(*table->device, *init) : read);
	};
	ops.destroy_rwq_ind_table = [](ib_rwq_ind_table *) { return 0; };
}

void add_optional_operations(ib_device_ops &ops, const Device &device)
{
	const Capabilities &can = device.capabilities();
	add_optional_memory_operations(ops, can);
	if (can.runs(LinkLayer::ethernet))
		add_ethernet_operations(ops, can.ethernet);
	if (can.runs(LinkLayer::ethernet) || can.rules.are_in_use) {
		ops.create_flow = [](ib_qp *qp, ib_flow_attr *attributes, ib_udata *udata) {
			return to_error_pointer(
				FlowRules::allocate(qp->device, Qp::of(qp), *attributes, udata));
		};
		ops.destroy_flow = [](ib_flow *flow) {
			FlowRules::free(flow);
			return 0;
		};
	}
	if (can.has.xrc) {
		ops.size_ib_xrcd = Xrcd::allocation_size();
		ops.alloc_xrcd = [](ib_xrcd *xrcd, ib_udata *) { return to_errno(Xrcd::create(xrcd)); };
		ops.dealloc_xrcd = destroy<Xrcd>;
	}
	if (can.max_cq_moderation > 0)
		ops.modify_cq = [](ib_cq *cq, u16 count, u16 microseconds) {
			return to_errno(Cq::of(cq).moderate(count, microseconds));
		};
	if (can.relays_requests)
		ops.create_user_ah = ops.create_ah;

	ops.get_hw_stats = read_counters;
	if (!device.counters(Counters::whole_card).empty())
		ops.alloc_hw_device_stats = [](ib_device *counted) {
			return allocate_counters(counted, Counters::whole_card);
		};
	if (!device.counters(1).empty())
		ops.alloc_hw_port_stats = allocate_counters;
}

constexpr u64 relayed_commands = 1ULL << IB_USER_VERBS_CMD_POST_SEND | 1ULL << IB_USER_VERBS_CMD_POST_RECV |
				 1ULL << IB_USER_VERBS_CMD_POST_SRQ_RECV | 1ULL << IB_USER_VERBS_CMD_POLL_CQ |
				 1ULL << IB_USER_VERBS_CMD_REQ_NOTIFY_CQ;

} // namespace

void set_operations(ib_device &device, const abi::Binding &binding)
{
	ib_set_device_ops(&device, &operations);
	add_optional_operations(device.ops, Device::of(&device));
	if (Device::of(&device).capabilities().relays_requests)
		device.uverbs_cmd_mask |= relayed_commands;
	device.ops.owner = this_module();
	device.ops.driver_id = binding.driver_id;
	device.ops.uverbs_abi_ver = binding.version;
	device.ops.uverbs_no_driver_id_binding = binding.ignores_driver_id;
}

} // namespace ridge::rdma
