// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "extras.hpp"

namespace ridge::test {

namespace {

bool has_windows(const Port &port)
{
	return port.limits.device_cap_flags & (IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B);
}

bool has_wr_api(const Port &port, const Cq &cq)
{
	ibv_qp_init_attr_ex attributes{.send_cq = cq.cq.get(),
				       .recv_cq = cq.cq.get(),
				       .cap = {1, 1, 1, 1, 0},
				       .qp_type = IBV_QPT_RC,
				       .comp_mask = IBV_QP_INIT_ATTR_PD,
				       .pd = port.pd.get()};
	ask_for_wr_api(port, attributes);
	return Owned<ibv_qp>{ibv_create_qp_ex(port.context.get(), &attributes)} != nullptr;
}

void begin_request(ibv_qp_ex *qp, const ibv_send_wr &request)
{
	const auto &[rdma_address, rdma_key] = request.wr.rdma;
	const auto &[atomic_address, operand, swap, atomic_key] = request.wr.atomic;
	switch (request.opcode) {
	case IBV_WR_SEND_WITH_IMM:
		return ibv_wr_send_imm(qp, request.imm_data);
	case IBV_WR_RDMA_WRITE:
		return ibv_wr_rdma_write(qp, rdma_key, rdma_address);
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		return ibv_wr_rdma_write_imm(qp, rdma_key, rdma_address, request.imm_data);
	case IBV_WR_RDMA_READ:
		return ibv_wr_rdma_read(qp, rdma_key, rdma_address);
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		return ibv_wr_atomic_cmp_swp(qp, atomic_key, atomic_address, operand, swap);
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return ibv_wr_atomic_fetch_add(qp, atomic_key, atomic_address, operand);
	default:
		return ibv_wr_send(qp);
	}
}

void set_payload(ibv_qp_ex *qp, const ibv_send_wr &request)
{
	if (!(request.send_flags & IBV_SEND_INLINE))
		return ibv_wr_set_sge_list(qp, request.num_sge, request.sg_list);
	std::vector<ibv_data_buf> buffers;
	for (const ibv_sge &entry : std::span(request.sg_list, request.num_sge))
		buffers.push_back({reinterpret_cast<void *>(entry.addr), entry.length});
	ibv_wr_set_inline_data_list(qp, buffers.size(), buffers.data());
}

} // namespace

u32 find_extras(const Port &port, const Memory &memory)
{
	const Cq cq{port, 1};
	const auto bit_if = [](bool works, Extra extra) { return works ? bit_of(extra) : 0; };
	// rxe's provider sends none of a list of inline data.
	return bit_if(port.limits.device_cap_flags & IBV_DEVICE_XRC, Extra::xrc) |
	       bit_if(has_windows(port), Extra::window) | bit_if(reregister(memory), Extra::reregistration) |
	       bit_if(ibv_resize_cq(cq.cq.get(), 3) == 0, Extra::resize) |
	       bit_if(!is_rxe(port) && has_wr_api(port, cq), Extra::wr_api);
}

int access_for(const Port &port)
{
	return full_access | (has_windows(port) ? IBV_ACCESS_MW_BIND : 0);
}

void ask_for_wr_api(const Port &port, ibv_qp_init_attr_ex &attributes)
{
	attributes.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	attributes.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM |
				    IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
				    IBV_QP_EX_WITH_RDMA_READ;
	if (port.limits.atomic_cap != IBV_ATOMIC_NONE)
		attributes.send_ops_flags |=
			IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
}

int post_by_wr_api(ibv_qp *qp, const ibv_send_wr *list)
{
	ibv_qp_ex *extended = ibv_qp_to_qp_ex(qp);
	ibv_wr_start(extended);
	for (; list; list = list->next) {
		extended->wr_id = list->wr_id;
		extended->wr_flags = list->send_flags & ~IBV_SEND_INLINE;
		begin_request(extended, *list);
		set_payload(extended, *list);
	}
	return ibv_wr_complete(extended);
}

u32 bind_window(ibv_qp *qp, const Cq &cq, ibv_mw *window, const Memory &memory)
{
	constexpr unsigned remote_access = full_access & ~IBV_ACCESS_LOCAL_WRITE;
	ibv_send_wr request{.opcode = IBV_WR_BIND_MW, .send_flags = IBV_SEND_SIGNALED}, *refused = nullptr;
	request.bind_mw = {window,
			   ibv_inc_rkey(window->rkey),
			   {memory.region.get(), memory.address(), memory.bytes.size(), remote_access}};
	check(ibv_post_send(qp, &request, &refused), "post a bind");
	const ibv_wc_status status = cq.wait().status;
	require(status == IBV_WC_SUCCESS, std::string{"a bind completed with "} + ibv_wc_status_str(status));
	return window->rkey = request.bind_mw.rkey;
}

bool reregister(const Memory &memory)
{
	const auto cover = [&](std::span<u8> bytes) {
		return ibv_rereg_mr(memory.region.get(), IBV_REREG_MR_CHANGE_TRANSLATION, nullptr,
				    bytes.data(), bytes.size(), 0) == 0;
	};
	return cover(memory.bytes.last(1)) && cover(memory.bytes);
}

} // namespace ridge::test
