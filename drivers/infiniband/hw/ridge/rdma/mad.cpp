// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma/mad.hpp"

namespace ridge::rdma {
namespace {

using hw::ib::Attribute;
using hw::ib::Mad;
using hw::ib::ManagementClass;
using hw::ib::Method;

constexpr int dropped = IB_MAD_RESULT_FAILURE;
constexpr int not_ours = IB_MAD_RESULT_SUCCESS;
constexpr int consumed = IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
constexpr int answered = IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;

// The firmware's traps arrive as if from LID 0.
bool is_own_trap(const Mad &mad, const MadOrigin &origin)
{
	return mad.get(Mad::method) == Method::trap && origin.arrival && origin.arrival->slid == 0;
}

bool is_request(const Mad &mad)
{
	return mad.get(Mad::method) == Method::get || mad.get(Mad::method) == Method::set;
}

bool is_for_firmware(const Mad &mad, const Capabilities &can)
{
	constexpr u16 first_vendor_attribute = 0xff00;
	switch (mad.get(Mad::management_class)) {
	case ManagementClass::subnet:
	case ManagementClass::subnet_directed:
		// SMInfo is for a subnet manager on this host.
		return (is_request(mad) || mad.get(Mad::method) == Method::trap_repress) &&
		       mad.get(Mad::attribute) != Attribute::sm_info &&
		       (can.has_vendor_agents || raw(mad.get(Mad::attribute)) < first_vendor_attribute);
	case ManagementClass::performance:
	case ManagementClass::mellanox_vendor_1:
	case ManagementClass::mellanox_vendor_2:
		return is_request(mad);
	case ManagementClass::congestion:
		return is_request(mad) && can.has_vendor_agents;
	default:
		return false;
	}
}

Status ask_firmware(Device &device, const MadOrigin &origin, const Mad &mad, Mad &answer)
{
	TRY(device.adapter().port(origin.port).ask_agent(origin, mad, answer));
	if (mad.is_subnet_management() && answer.get(Mad::status) == hw::ib::MadStatus::ok &&
	    mad.get(Mad::attribute) == Attribute::node_description)
		answer.set(Mad::data<hw::ib::NodeDescription>, device.description());
	if (mad.get(Mad::management_class) == ManagementClass::subnet_directed)
		answer.set(Mad::returning, true);
	return {};
}

} // namespace

MadOrigin origin_of(PortNumber port, int flags, const ib_wc *completion, const ib_grh *grh)
{
	MadOrigin origin{port, (flags & IB_MAD_IGNORE_MKEY) != 0, (flags & IB_MAD_IGNORE_BKEY) != 0};
	if (completion)
		origin.arrival = {.local_qp = QpNumber{completion->qp->qp_num},
				  .source_qp = QpNumber{completion->src_qp},
				  .slid = static_cast<u16>(completion->slid),
				  .pkey_index = completion->pkey_index,
				  .service_level = completion->sl,
				  .dlid_path_bits = completion->dlid_path_bits,
				  .has_grh = (completion->wc_flags & IB_WC_GRH) != 0,
				  .grh = reinterpret_cast<decltype(MadArrival::grh)>(grh)};
	return origin;
}

int process_mad(Device &device, const MadOrigin &origin, const Mad &mad, Mad &answer)
{
	if (Port &port = device.port(origin.port); port.is_ethernet()) {
		if (mad.get(Mad::management_class) != ManagementClass::performance || !is_request(mad))
			return not_ours;
		return port.ethernet().answer_performance(mad, answer) ? answered : dropped;
	}
	if (is_own_trap(mad, origin)) {
		(void)device.port(origin.port).traps().forward(mad);
		return consumed;
	}
	const Capabilities &can = device.capabilities();
	if (!is_for_firmware(mad, can))
		return not_ours;
	if (const Status asked = ask_firmware(device, origin, mad, answer); !asked) {
		// What the older firmware discards may be for an agent on the host.
		const bool is_passed_on = asked.error().number == EBADMSG && !can.has_vendor_agents;
		return is_passed_on ? not_ours : dropped;
	}
	return mad.get(Mad::method) == Method::trap_repress ? consumed : answered;
}

} // namespace ridge::rdma
