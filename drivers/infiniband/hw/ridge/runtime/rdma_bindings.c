// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* As bindings.c, for the RDMA core. */
#include "rdma_compat.c"
#include "rdma_wrappers.c"

#include "bind.h"

#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>
#include <rdma/mlx4-abi.h>
#include <rdma/mthca-abi.h>

/* Verbs */
TYPE(enum ib_access_flags);
TYPE(enum ib_ah_flags);
TYPE(enum ib_cq_notify_flags);
TYPE(enum ib_device_cap_flags);
TYPE(enum ib_device_modify_flags);
TYPE(enum ib_kernel_cap_flags);
TYPE(enum ib_mad_result);
TYPE(enum ib_mr_rereg_flags);
TYPE(enum ib_port_modify_flags);
TYPE(enum ib_port_speed);
TYPE(enum ib_port_width);
TYPE(enum ib_process_mad_flags);
TYPE(enum ib_qp_attr_mask);
TYPE(enum ib_qp_create_flags);
TYPE(enum ib_rate);
TYPE(enum ib_send_flags);
TYPE(enum ib_srq_attr_mask);
TYPE(enum ib_uverbs_ex_create_cq_flags);
TYPE(enum ib_uverbs_write_cmds);
TYPE(enum ib_wc_flags);
TYPE(enum rdma_create_ah_flags);
TYPE(enum rdma_destroy_ah_flags);
TYPE(struct ib_ah);
TYPE(struct ib_atomic_wr);
TYPE(struct ib_client);
TYPE(struct ib_cq);
TYPE(struct ib_cq_init_attr);
TYPE(struct ib_device);
TYPE(struct ib_device_modify);
TYPE(struct ib_event);
TYPE(struct ib_gid_attr);
TYPE(struct ib_grh);
TYPE(struct ib_mad);
TYPE(struct ib_mad_agent);
TYPE(struct ib_mad_send_buf);
TYPE(struct ib_mad_send_wc);
TYPE(struct ib_mr);
TYPE(struct ib_mw);
TYPE(struct ib_pd);
TYPE(struct ib_port_attr);
TYPE(struct ib_port_immutable);
TYPE(struct ib_port_modify);
TYPE(struct ib_qp);
TYPE(struct ib_qp_attr);
TYPE(struct ib_qp_init_attr);
TYPE(struct ib_rdma_wr);
TYPE(struct ib_recv_wr);
TYPE(struct ib_reg_wr);
TYPE(struct ib_sge);
TYPE(struct ib_srq);
TYPE(struct ib_srq_init_attr);
TYPE(struct ib_ucontext);
TYPE(struct ib_ud_wr);
TYPE(struct ib_udata);
TYPE(struct ib_uobject);
TYPE(struct ib_wc);
TYPE(struct ib_xrcd);
TYPE(struct rdma_ah_init_attr);
TYPE(struct rdma_hw_stats);
TYPE(struct rdma_stat_desc);
TYPE(struct uverbs_attr_bundle);
FUNCTION(account_locked_vm);
FUNCTION(ib_create_send_mad);
FUNCTION(ib_dealloc_device);
FUNCTION(ib_dispatch_event);
FUNCTION(ib_free_send_mad);
FUNCTION(ib_get_cached_pkey);
FUNCTION(ib_modify_qp_is_ok);
FUNCTION(ib_post_send_mad);
FUNCTION(ib_register_client);
FUNCTION(ib_register_device);
FUNCTION(ib_register_mad_agent);
FUNCTION(ib_set_device_ops);
FUNCTION(ib_sg_to_pages);
FUNCTION(ib_umem_release);
FUNCTION(ib_unregister_client);
FUNCTION(ib_unregister_device);
FUNCTION(ib_unregister_mad_agent);
FUNCTION(ib_wc_status_msg);
FUNCTION(rdma_alloc_hw_stats_struct);
FUNCTION(rdma_create_ah);
FUNCTION(rdma_destroy_ah_user);
CONSTANT(IB_DEVICE_NAME_MAX);
FUNCTION(rdma_nl_put_driver_string);
FUNCTION(rdma_nl_put_driver_u32);
CONSTANT(IB_FW_VERSION_NAME_MAX);
CONSTANT(IB_MGMT_BASE_VERSION);
CONSTANT(IB_MGMT_MAD_DATA);
CONSTANT(IB_MGMT_MAD_HDR);
CONSTANT(IB_MGMT_MAD_SIZE);
TYPE(enum ib_port_capability_mask_bits);
CONSTANT(RDMA_CORE_PORT_IBA_IB);
CONSTANT(RDMA_HW_STATS_DEFAULT_LIFESPAN);
CONSTANT(RDMA_NODE_IB_CA);

/* Ethernet */
TYPE(enum ib_flow_flags);
TYPE(enum ib_flow_spec_type);
TYPE(enum ib_raw_packet_caps);
TYPE(enum ib_wq_attr_mask);
TYPE(enum ib_wq_flags);
TYPE(struct ib_flow);
TYPE(struct ib_flow_attr);
TYPE(struct ib_rwq_ind_table);
TYPE(struct ib_rwq_ind_table_init_attr);
TYPE(struct ib_wq);
TYPE(struct ib_wq_attr);
TYPE(struct ib_wq_init_attr);
TYPE(union ib_flow_spec);
FUNCTION(rdma_read_gid_l2_fields);
CONSTANT(RDMA_CORE_PORT_IBA_ROCE);
CONSTANT(RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP);
CONSTANT(RDMA_CORE_PORT_RAW_PACKET);

/* The two user ABIs */
TYPE(struct mlx4_ib_alloc_pd_resp);
TYPE(struct mlx4_ib_alloc_ucontext_resp);
TYPE(struct mlx4_ib_alloc_ucontext_resp_v3);
TYPE(struct mlx4_ib_create_cq);
TYPE(struct mlx4_ib_create_qp);
TYPE(struct mlx4_ib_create_qp_rss);
TYPE(struct mlx4_ib_create_srq);
TYPE(struct mlx4_ib_create_wq);
TYPE(enum mlx4_ib_rx_hash_fields);
TYPE(enum mlx4_ib_rx_hash_function_flags);
TYPE(struct mlx4_ib_resize_cq);
TYPE(enum query_device_resp_mask);
TYPE(struct mlx4_uverbs_ex_query_device_resp);
CONSTANT(MLX4_IB_UVERBS_ABI_VERSION);
CONSTANT(MLX4_IB_UVERBS_NO_DEV_CAPS_ABI_VERSION);
CONSTANT(MLX4_USER_DEV_CAP_LARGE_CQE);
TYPE(struct mthca_alloc_ucontext_resp);
TYPE(struct mthca_create_cq);
TYPE(struct mthca_create_qp);
TYPE(struct mthca_create_srq);
TYPE(struct mthca_resize_cq);
CONSTANT(MTHCA_UVERBS_ABI_VERSION);
