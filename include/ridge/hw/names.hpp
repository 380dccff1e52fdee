// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Opcodes, statuses and errors in words, for logs and traces.
#pragma once

#include "ridge/hw/command.hpp"
#include "ridge/hw/cqe.hpp"
#include "ridge/hw/registers.hpp"

namespace ridge::hw {

template <class Code> struct Named {
	Code code;
	const char *name;
};

inline constexpr Named<Opcode> opcode_names[] = {
	{Opcode::sys_en, "SYS_EN"},
	{Opcode::sys_dis, "SYS_DIS"},
	{Opcode::query_dev_cap, "QUERY_DEV_CAP"},
	{Opcode::query_fw, "QUERY_FW"},
	{Opcode::query_ddr, "QUERY_DDR"},
	{Opcode::query_adapter, "QUERY_ADAPTER"},
	{Opcode::init_hca, "INIT_HCA"},
	{Opcode::close_hca, "CLOSE_HCA"},
	{Opcode::init_port, "INIT_PORT"},
	{Opcode::close_port, "CLOSE_PORT"},
	{Opcode::query_hca, "QUERY_HCA"},
	{Opcode::set_port, "SET_PORT"},
	{Opcode::sw2hw_mpt, "SW2HW_MPT"},
	{Opcode::query_mpt, "QUERY_MPT"},
	{Opcode::hw2sw_mpt, "HW2SW_MPT"},
	{Opcode::write_mtt, "WRITE_MTT"},
	{Opcode::map_eq, "MAP_EQ"},
	{Opcode::sw2hw_eq, "SW2HW_EQ"},
	{Opcode::hw2sw_eq, "HW2SW_EQ"},
	{Opcode::sw2hw_cq, "SW2HW_CQ"},
	{Opcode::hw2sw_cq, "HW2SW_CQ"},
	{Opcode::rst2init_qp, "RST2INIT_QP"},
	{Opcode::init2rtr_qp, "INIT2RTR_QP"},
	{Opcode::rtr2rts_qp, "RTR2RTS_QP"},
	{Opcode::rts2rts_qp, "RTS2RTS_QP"},
	{Opcode::sqerr2rts_qp, "SQERR2RTS_QP"},
	{Opcode::to_error_qp, "2ERR_QP"},
	{Opcode::rts2sqd_qp, "RTS2SQD_QP"},
	{Opcode::sqd2rts_qp, "SQD2RTS_QP"},
	{Opcode::to_reset_qp, "2RST_QP"},
	{Opcode::query_qp, "QUERY_QP"},
	{Opcode::conf_special_qp, "CONF_SPECIAL_QP"},
	{Opcode::mad_ifc, "MAD_IFC"},
	{Opcode::read_mgm, "READ_MGM"},
	{Opcode::write_mgm, "WRITE_MGM"},
	{Opcode::mgid_hash, "MGID_HASH"},
	{Opcode::modify_cq, "MODIFY_CQ"},
	{Opcode::init2init_qp, "INIT2INIT_QP"},
	{Opcode::sync_tpt, "SYNC_TPT"},
	{Opcode::diag_rprt, "DIAG_RPRT"},
	{Opcode::nop, "NOP"},
	{Opcode::mod_stat_cfg, "MOD_STAT_CFG"},
	{Opcode::sw2hw_srq, "SW2HW_SRQ"},
	{Opcode::hw2sw_srq, "HW2SW_SRQ"},
	{Opcode::query_srq, "QUERY_SRQ"},
	{Opcode::sqd2sqd_qp, "SQD2SQD_QP"},
	{Opcode::config_dev, "CONFIG_DEV"},
	{Opcode::access_reg, "ACCESS_REG"},
	{Opcode::arm_srq, "ARM_SRQ"},
	{Opcode::query_port, "QUERY_PORT"},
	{Opcode::set_vlan_fltr, "SET_VLAN_FLTR"},
	{Opcode::set_mcast_fltr, "SET_MCAST_FLTR"},
	{Opcode::dump_eth_stats, "DUMP_ETH_STATS"},
	{Opcode::sense_port, "SENSE_PORT"},
	{Opcode::health_check, "HW_HEALTH_CHECK"},
	{Opcode::query_if_stat, "QUERY_IF_STAT"},
	{Opcode::query_func, "QUERY_FUNC"},
	{Opcode::get_op_req, "GET_OP_REQ"},
	{Opcode::set_node, "SET_NODE"},
	{Opcode::virt_port_map, "VIRT_PORT_MAP"},
	{Opcode::update_qp, "UPDATE_QP"},
	{Opcode::steer_qp_range, "IB_UC_QP_RANGE"},
	{Opcode::attach_flow, "ATTACH_FLOW"},
	{Opcode::detach_flow, "DETACH_FLOW"},
	{Opcode::mad_demux, "MAD_DEMUX"},
	{Opcode::run_fw, "RUN_FW"},
	{Opcode::disable_lam, "DISABLE_LAM"},
	{Opcode::enable_lam, "ENABLE_LAM"},
	{Opcode::unmap_icm, "UNMAP_ICM"},
	{Opcode::map_icm, "MAP_ICM"},
	{Opcode::unmap_icm_aux, "UNMAP_ICM_AUX"},
	{Opcode::map_icm_aux, "MAP_ICM_AUX"},
	{Opcode::set_icm_size, "SET_ICM_SIZE"},
	{Opcode::unmap_fa, "UNMAP_FA"},
	{Opcode::map_fa, "MAP_FA"},
};

inline constexpr Named<Status> status_names[] = {
	{Status::ok, "ok"},
	{Status::internal_error, "internal error"},
	{Status::bad_opcode, "bad opcode"},
	{Status::bad_parameter, "bad parameter"},
	{Status::bad_system_state, "bad system state"},
	{Status::bad_resource, "bad resource"},
	{Status::resource_busy, "resource busy"},
	{Status::exceeds_limit, "exceeds limit"},
	{Status::bad_resource_state, "bad resource state"},
	{Status::bad_index, "bad index"},
	{Status::bad_flash, "bad flash"},
	{Status::icm_error, "ICM error"},
	{Status::bad_qp_state, "bad QP state"},
	{Status::bad_segment, "bad segment"},
	{Status::windows_bound, "windows bound"},
	{Status::no_local_memory, "no local memory"},
	{Status::bad_packet, "bad packet"},
	{Status::bad_size, "bad size"},
};

inline constexpr Named<Syndrome> syndrome_names[] = {
	{Syndrome::none, "success"},
	{Syndrome::local_length, "local length error"},
	{Syndrome::local_qp_operation, "local QP operation error"},
	{Syndrome::local_protection, "local protection error"},
	{Syndrome::flushed, "flushed"},
	{Syndrome::window_bind, "memory window bind error"},
	{Syndrome::bad_response, "bad response"},
	{Syndrome::local_access, "local access error"},
	{Syndrome::remote_invalid_request, "remote invalid request"},
	{Syndrome::remote_access, "remote access error"},
	{Syndrome::remote_operation, "remote operation error"},
	{Syndrome::retry_exceeded, "transport retries exceeded"},
	{Syndrome::rnr_retry_exceeded, "RNR retries exceeded"},
	{Syndrome::remote_aborted, "remote abort"},
};

inline constexpr Named<FatalError> fatal_error_names[] = {
	{FatalError::internal, "internal error"},
	{FatalError::uplink_bus, "uplink bus error"},
	{FatalError::ddr_data, "DDR data error"},
	{FatalError::internal_parity, "internal parity error"},
};

template <class Code, std::size_t Count>
constexpr const char *find_name(const Named<Code> (&names)[Count], Code code)
{
	for (const auto &entry : names)
		if (entry.code == code)
			return entry.name;
	return "unknown";
}

constexpr const char *name_of(Opcode opcode)
{
	return find_name(opcode_names, opcode);
}

constexpr const char *name_of(Status status)
{
	return find_name(status_names, status);
}

constexpr const char *name_of(Syndrome syndrome)
{
	return find_name(syndrome_names, syndrome);
}

constexpr const char *name_of(FatalError error)
{
	return find_name(fatal_error_names, error);
}

} // namespace ridge::hw
