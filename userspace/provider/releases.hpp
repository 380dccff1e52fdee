// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// All that the provider knows of the differences between rdma-core's releases.
//
// Structures follow by themselves, since the headers are the release's own. Four commands gained an
// argument that Ridge leaves empty. The provider calls them as release 56 has them, and these overloads serve
// the others.
#pragma once

#include <cstddef>
#include <cstdint>

#include <config.h>

#if RDMA_CORE_MAJOR < 54
inline int ibv_cmd_reg_dmabuf_mr(ibv_pd *pd, std::uint64_t offset, std::size_t length, std::uint64_t address,
				 int dma_buffer, int access, verbs_mr *region, std::nullptr_t)
{
	return ibv_cmd_reg_dmabuf_mr(pd, offset, length, address, dma_buffer, access, region);
}
#endif

#if RDMA_CORE_MAJOR >= 57
inline int ibv_cmd_get_context(verbs_context *context, ibv_get_context *command, std::size_t command_size,
			       ib_uverbs_get_context_resp *response, std::size_t response_size)
{
	return ibv_cmd_get_context(context, command, command_size, nullptr, response, response_size);
}
#endif

#if RDMA_CORE_MAJOR >= 59
inline int ibv_cmd_create_cq_ex(ibv_context *context, const ibv_cq_init_attr_ex *attributes, verbs_cq *cq,
				struct ibv_create_cq_ex *command, std::size_t command_size,
				ib_uverbs_ex_create_cq_resp *response, std::size_t response_size,
				std::uint32_t flags)
{
	return ibv_cmd_create_cq_ex(context, attributes, nullptr, cq, command, command_size, response,
				    response_size, flags);
}
#endif

#if RDMA_CORE_MAJOR >= 64
inline int ibv_cmd_create_qp_ex2(ibv_context *context, verbs_qp *qp, ibv_qp_init_attr_ex *attributes,
				 struct ibv_create_qp_ex *command, std::size_t command_size,
				 ib_uverbs_ex_create_qp_resp *response, std::size_t response_size)
{
	return ibv_cmd_create_qp_ex2(context, qp, attributes, command, command_size, response, response_size,
				     nullptr);
}
#endif
