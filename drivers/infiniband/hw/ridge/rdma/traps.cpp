// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/traps.hpp"

#include "core/agents.hpp"
#include "rdma/device.hpp"

namespace ridge::rdma {
namespace {

using hw::ib::Mad;
using hw::ib::PortInfo;

void release(ib_mad_send_buf *buffer)
{
	if (buffer->ah)
		rdma_destroy_ah_user(buffer->ah, RDMA_DESTROY_AH_SLEEPABLE, nullptr);
	ib_free_send_mad(buffer);
}

int start_forwarders(ib_device *core)
{
	if (core->ops.owner != this_module())
		return -EOPNOTSUPP;
	for (u32 port = 1; port <= core->phys_port_cnt; ++port)
		if (Port &each = Device::of(core).port(port); !each.is_ethernet() && !each.traps().start())
			dev_warn(&core->dev, "port %u will not send its traps\n", port);
	return 0;
}

void stop_forwarders(ib_device *core, void *)
{
	for (u32 port = 1; port <= core->phys_port_cnt; ++port)
		Device::of(core).port(port).traps().stop();
}

} // namespace

constinit ib_client trap_client{.name = "ib_ridge", .add = start_forwarders, .remove = stop_forwarders};

Status TrapForwarder::start()
{
	Agents agents;
	agents[0] = TRY(register_agent(IB_QPT_SMI));
	agents[1] = TRY(register_agent(IB_QPT_GSI));
	const auto held = lock_.hold();
	agents_ = std::move(agents);
	return {};
}

// Unregistering waits for the thread that calls forward(), so it must not happen under the lock.
void TrapForwarder::stop()
{
	Agents agents;
	const auto held = lock_.hold();
	agents = std::move(agents_);
}

Result<TrapForwarder::Agent> TrapForwarder::register_agent(ib_qp_type type) const
{
	const auto on_sent = [](ib_mad_agent *, ib_mad_send_wc *sent) { release(sent->send_buf); };
	return Agent{TRY(from_error_pointer(
		ib_register_mad_agent(&device_, port_, type, nullptr, 0, on_sent, nullptr, nullptr, 0)))};
}

Status TrapForwarder::forward(const Mad &trap)
{
	const PortInfo info = TRY(query_port_info(firmware_, port_));
	rdma_ah_attr manager{
		.sl = info.get(PortInfo::sm_sl), .port_num = port_, .type = RDMA_AH_ATTR_TYPE_IB};
	manager.ib.dlid = info.get(PortInfo::sm_lid);
	TRY(require(manager.ib.dlid != 0, ENXIO));

	const auto held = lock_.hold();
	const u32 qp = trap.get(Mad::management_class) == hw::ib::ManagementClass::subnet ? 0 : 1;
	ib_mad_agent *agent = agents_[qp].get();
	TRY(require(agent != nullptr, ENXIO));

	Handle<ib_mad_send_buf, release> buffer{TRY(from_error_pointer(ib_create_send_mad(
		agent, qp, 0, 0, IB_MGMT_MAD_HDR, IB_MGMT_MAD_DATA, GFP_KERNEL, IB_MGMT_BASE_VERSION)))};
	__builtin_memcpy(buffer->mad, &trap, sizeof(trap));
	buffer->ah =
		TRY(from_error_pointer(rdma_create_ah(agent->qp->pd, &manager, RDMA_CREATE_AH_SLEEPABLE)));
	TRY(from_errno(ib_post_send_mad(buffer.get(), nullptr)));
	buffer.leak();
	return {};
}

} // namespace ridge::rdma
