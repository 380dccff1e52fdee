// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/monitoring.hpp"

namespace ridge::rdma {
namespace {

struct Detail {
	const char *name;
	u32 value;
};

Status put_details(sk_buff *message, const Client &client, std::span<const Detail> details)
{
	nlattr *table = start_driver_attributes(message);
	TRY(require(table != nullptr, EMSGSIZE));
	TRY(from_errno(rdma_nl_put_driver_string(message, "datapath",
						 client.is_served_by_kernel() ? "kernel" : "user")));
	for (const auto &[name, value] : details)
		TRY(from_errno(rdma_nl_put_driver_u32(message, name, value)));
	nla_nest_end(message, table);
	return {};
}

u32 stride_of(const queue::RingGeometry &ring)
{
	return ring.depth > 0 ? 1U << ring.log_stride : 0;
}

} // namespace

rdma_hw_stats *allocate_counters(ib_device *device, u32 port)
{
	const auto counters = Device::of(device).counters(port);
	return rdma_alloc_hw_stats_struct(counters.data(), static_cast<int>(counters.size()),
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

int read_counters(ib_device *device, rdma_hw_stats *counters, u32 port, int)
{
	const Status read = Device::of(device).adapter().chip.counters.read(port, counters->value);
	return read ? counters->num_counters : to_errno(read);
}

// The numbers are the card's own, as in its events and in the log.
Status describe(sk_buff *message, const Qp &qp)
{
	const QpSpec &spec = qp.spec();
	const Detail details[] = {
		{"qpn", raw(qp.number())},
		{"pdn", raw(spec.pd)},
		{"send_cqn", raw(spec.send_cq)},
		{"recv_cqn", raw(spec.receive_cq)},
		{"sq_depth", spec.geometry.send.depth},
		{"sq_stride", stride_of(spec.geometry.send)},
		{"rq_depth", spec.geometry.receive.depth},
		{"rq_stride", stride_of(spec.geometry.receive)},
	};
	return put_details(message, qp.client(), details);
}

Status describe(sk_buff *message, const Cq &cq)
{
	const Detail details[] = {
		{"cqn", raw(cq.number())},
		{"cqe_size", Device::of(cq.ib().device).capabilities().cqe_size},
	};
	return put_details(message, cq.client(), details);
}

} // namespace ridge::rdma
