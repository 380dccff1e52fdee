// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* As bindings.c, for the network side. */
#include "net_compat.c"
#include "net_wrappers.c"

#include "bind.h"

TYPE(struct devlink_health_reporter_ops);
TYPE(struct devlink_ops);
TYPE(struct devlink_port);
FUNCTION(devlink_fmsg_arr_pair_nest_end);
FUNCTION(devlink_fmsg_arr_pair_nest_start);
FUNCTION(devlink_fmsg_string_pair_put);
FUNCTION(devlink_fmsg_string_put);
FUNCTION(devlink_fmsg_u32_pair_put);
FUNCTION(devlink_free);
FUNCTION(devlink_health_report);
FUNCTION(devlink_health_reporter_destroy);
FUNCTION(devlink_health_reporter_priv);
FUNCTION(devlink_health_reporter_recovery_done);
FUNCTION(devlink_health_reporter_state_update);
FUNCTION(devlink_info_version_fixed_put);
FUNCTION(devlink_info_version_running_put);
FUNCTION(devlink_port_type_clear);
FUNCTION(devlink_port_type_ib_set);
FUNCTION(devlink_port_unregister);
FUNCTION(devlink_priv);
FUNCTION(devlink_register);
FUNCTION(devlink_unregister);
TYPE(struct devlink_port_ops);

/* Interfaces */
TYPE(enum net_device_flags);
TYPE(struct hwtstamp_config);
TYPE(enum hwtstamp_rx_filters);
TYPE(enum hwtstamp_tx_types);
TYPE(struct net_device);
TYPE(struct net_device_ops);
TYPE(struct netdev_phys_item_id);
TYPE(struct packet_type);
TYPE(struct ptp_clock_info);
TYPE(struct rtnl_link_stats64);
TYPE(struct sockaddr);
TYPE(struct timespec64);
FUNCTION(dev_add_pack);
FUNCTION(dev_remove_pack);
FUNCTION(eth_validate_addr);
FUNCTION(free_netdev);
FUNCTION(netdev_info);
FUNCTION(netdev_rss_key_fill);
FUNCTION(netdev_update_features);
FUNCTION(netdev_warn);
FUNCTION(netif_carrier_event);
FUNCTION(netif_carrier_off);
FUNCTION(netif_carrier_on);
FUNCTION(netif_set_real_num_tx_queues);
FUNCTION(rtnl_lock);
FUNCTION(rtnl_unlock);
FUNCTION(synchronize_net);
CONSTANT(ETH_ALEN);
CONSTANT(ETH_FCS_LEN);
CONSTANT(ETH_HLEN);
CONSTANT(ETH_MIN_MTU);
CONSTANT(ETH_P_8021AD);
CONSTANT(ETH_P_8021Q);
CONSTANT(ETH_P_ALL);
CONSTANT(ETH_P_IP);
CONSTANT(ETH_P_IPV6);
CONSTANT(ETH_P_LOOPBACK);
CONSTANT(ETH_ZLEN);
CONSTANT(IPPROTO_TCP);
CONSTANT(IPPROTO_UDP);
CONSTANT(VLAN_HLEN);
CONSTANT(VLAN_N_VID);
CONSTANT(NETIF_F_CSUM_MASK);
CONSTANT(NETIF_F_GSO_MASK);
CONSTANT(NETIF_F_HIGHDMA);
CONSTANT(NETIF_F_HW_VLAN_CTAG_FILTER);
CONSTANT(NETIF_F_HW_VLAN_CTAG_RX);
CONSTANT(NETIF_F_HW_VLAN_CTAG_TX);
CONSTANT(NETIF_F_HW_VLAN_STAG_FILTER);
CONSTANT(NETIF_F_HW_VLAN_STAG_RX);
CONSTANT(NETIF_F_HW_VLAN_STAG_TX);
CONSTANT(NETIF_F_IPV6_CSUM);
CONSTANT(NETIF_F_IP_CSUM);
CONSTANT(NETIF_F_LOOPBACK);
CONSTANT(NETIF_F_RXALL);
CONSTANT(NETIF_F_RXCSUM);
CONSTANT(NETIF_F_RXFCS);
CONSTANT(NETIF_F_RXHASH);
CONSTANT(NETIF_F_SG);
CONSTANT(NETIF_F_TSO);
CONSTANT(NETIF_F_TSO6);

/* Frames */
enum { SKB_TAILROOM = SKB_DATA_ALIGN(sizeof(struct skb_shared_info)) };
/* NET_SKB_PAD is no constant expression. */
enum { SKB_HEADROOM = ALIGN(32, L1_CACHE_BYTES) + NET_IP_ALIGN };
TYPE(enum xdp_action);
TYPE(struct dim);
TYPE(struct napi_struct);
TYPE(struct netdev_bpf);
TYPE(struct sk_buff);
TYPE(struct skb_shared_info);
TYPE(struct xdp_buff);
TYPE(struct xdp_frame);
TYPE(struct xdp_rxq_info);
FUNCTION(cancel_work_sync);
FUNCTION(napi_complete_done);
FUNCTION(napi_consume_skb);
FUNCTION(napi_disable);
FUNCTION(napi_enable);
FUNCTION(net_dim_get_rx_moderation);
FUNCTION(netif_tx_wake_queue);
TYPE(struct mapping);
TYPE(struct pool_buffer);
FUNCTION(page_pool_destroy);
FUNCTION(skb_copy_bits);
FUNCTION(xdp_do_flush);
FUNCTION(xdp_do_redirect);
FUNCTION(xdp_return_frame);
FUNCTION(xdp_rxq_info_reg_mem_model);
FUNCTION(xdp_rxq_info_unreg);
TYPE(struct dim_cq_moder);
CONSTANT(CHECKSUM_PARTIAL);
CONSTANT(CHECKSUM_UNNECESSARY);
CONSTANT(DIM_CQ_PERIOD_MODE_START_FROM_EQE);
CONSTANT(DIM_START_MEASURE);
CONSTANT(DMA_MAPPING_ERROR);
CONSTANT(MAX_SKB_FRAGS);
CONSTANT(SKBTX_HW_TSTAMP);
CONSTANT(SKBTX_IN_PROGRESS);
CONSTANT(SKB_HEADROOM);
CONSTANT(SKB_TAILROOM);
CONSTANT(XDP_PACKET_HEADROOM);
CONSTANT(XDP_XMIT_FLAGS_MASK);

/* ethtool */
TYPE(enum ethtool_link_mode_bit_indices);
TYPE(enum ethtool_stringset);
TYPE(enum ethtool_test_flags);
TYPE(struct ethtool_channels);
TYPE(struct ethtool_coalesce);
TYPE(struct ethtool_drvinfo);
TYPE(struct ethtool_eeprom);
TYPE(struct ethtool_eth_ctrl_stats);
TYPE(struct ethtool_eth_mac_stats);
TYPE(struct ethtool_eth_phy_stats);
TYPE(struct ethtool_link_ksettings);
TYPE(struct ethtool_modinfo);
TYPE(struct ethtool_ops);
TYPE(struct ethtool_pause_stats);
TYPE(struct ethtool_pauseparam);
TYPE(struct ethtool_ringparam);
TYPE(struct ethtool_rmon_hist_range);
TYPE(struct ethtool_rmon_stats);
TYPE(struct ethtool_rxnfc);
TYPE(struct ethtool_test);
TYPE(struct ethtool_wolinfo);
FUNCTION(ethtool_op_get_link);
CONSTANT(AUTONEG_DISABLE);
CONSTANT(AUTONEG_ENABLE);
CONSTANT(DUPLEX_FULL);
CONSTANT(DUPLEX_HALF);
CONSTANT(DUPLEX_UNKNOWN);
CONSTANT(ETHTOOL_COALESCE_MAX_FRAMES);
CONSTANT(ETHTOOL_COALESCE_USECS);
CONSTANT(ETHTOOL_COALESCE_USE_ADAPTIVE_RX);
CONSTANT(ETHTOOL_GRXFH);
CONSTANT(ETHTOOL_GRXRINGS);
CONSTANT(ETH_GSTRING_LEN);
CONSTANT(ETH_MODULE_SFF_8436);
CONSTANT(ETH_MODULE_SFF_8436_MAX_LEN);
CONSTANT(ETH_MODULE_SFF_8472);
CONSTANT(ETH_MODULE_SFF_8472_LEN);
CONSTANT(ETH_MODULE_SFF_8636);
CONSTANT(ETH_RSS_HASH_NO_CHANGE);
CONSTANT(ETH_RSS_HASH_TOP);
CONSTANT(ETH_RSS_HASH_XOR);
CONSTANT(IPV4_FLOW);
CONSTANT(IPV6_FLOW);
CONSTANT(PORT_DA);
CONSTANT(PORT_FIBRE);
CONSTANT(PORT_NONE);
CONSTANT(PORT_OTHER);
CONSTANT(PORT_TP);
CONSTANT(RXH_IP_DST);
CONSTANT(RXH_IP_SRC);
CONSTANT(RXH_L4_B_0_1);
CONSTANT(RXH_L4_B_2_3);
CONSTANT(SOF_TIMESTAMPING_RAW_HARDWARE);
CONSTANT(SOF_TIMESTAMPING_RX_HARDWARE);
CONSTANT(SOF_TIMESTAMPING_RX_SOFTWARE);
CONSTANT(SOF_TIMESTAMPING_SOFTWARE);
CONSTANT(SOF_TIMESTAMPING_TX_HARDWARE);
CONSTANT(SOF_TIMESTAMPING_TX_SOFTWARE);
CONSTANT(SPEED_UNKNOWN);
CONSTANT(TCP_V4_FLOW);
CONSTANT(TCP_V6_FLOW);
CONSTANT(UDP_V4_FLOW);
CONSTANT(UDP_V6_FLOW);
CONSTANT(WAKE_MAGIC);

/* Bonds, flows, tunnels and DCB */
enum { HAS_RFS_ACCEL = IS_ENABLED(CONFIG_RFS_ACCEL) };

TYPE(enum netdev_cmd);
TYPE(struct dcbnl_rtnl_ops);
TYPE(struct flow_ends);
TYPE(struct ieee_ets);
TYPE(struct ieee_maxrate);
TYPE(struct ieee_pfc);
TYPE(struct notifier_block);
TYPE(struct udp_tunnel_nic_info);
TYPE(struct udp_tunnel_nic_shared);
FUNCTION(register_netdevice_notifier);
FUNCTION(unregister_netdevice_notifier);
CONSTANT(DCB_CAP_DCBX_HOST);
CONSTANT(DCB_CAP_DCBX_VER_IEEE);
CONSTANT(ETHER_FLOW);
CONSTANT(ETHTOOL_GRXCLSRLALL);
CONSTANT(ETHTOOL_GRXCLSRLCNT);
CONSTANT(ETHTOOL_GRXCLSRULE);
CONSTANT(ETHTOOL_SRXCLSRLDEL);
CONSTANT(ETHTOOL_SRXCLSRLINS);
CONSTANT(FLOW_EXT);
CONSTANT(FLOW_MAC_EXT);
CONSTANT(HAS_RFS_ACCEL);
CONSTANT(IEEE_8021QAZ_TSA_ETS);
CONSTANT(IEEE_8021QAZ_TSA_STRICT);
CONSTANT(IEEE_8021QAZ_TSA_VENDOR);
CONSTANT(IPV4_USER_FLOW);
CONSTANT(NETIF_F_GSO_PARTIAL);
CONSTANT(NETIF_F_GSO_UDP_TUNNEL);
CONSTANT(NETIF_F_GSO_UDP_TUNNEL_CSUM);
CONSTANT(NETIF_F_NTUPLE);
CONSTANT(RX_CLS_FLOW_DISC);

/* What only some kernels have. net_compat.hpp hides the difference. */
#ifdef HAVE_ethtool_rxfh_param
TYPE(struct ethtool_rxfh_param);
#endif
#ifdef HAVE_ethtool_rxfh_fields
TYPE(struct ethtool_rxfh_fields);
#endif
#ifdef HAVE_kernel_ethtool_ts_info
TYPE(struct kernel_ethtool_ts_info);
#else
TYPE(struct ethtool_ts_info);
#endif
#ifdef HAVE_ndo_hwtstamp_set
TYPE(struct kernel_hwtstamp_config);
#endif
#ifdef HAVE_netdev_stat_ops
TYPE(struct netdev_queue_stats_rx);
TYPE(struct netdev_queue_stats_tx);
TYPE(struct netdev_stat_ops);
#endif
