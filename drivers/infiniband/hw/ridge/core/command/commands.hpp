// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The commands that more than one kind of chip knows. Each chip declares the rest for itself.
#pragma once

#include "core/command/firmware.hpp"
#include "ridge/hw/contexts.hpp"
#include "ridge/hw/event.hpp"
#include "ridge/hw/firmware.hpp"
#include "ridge/hw/ib/mad.hpp"
#include "ridge/hw/memory.hpp"
#include "ridge/hw/port.hpp"

namespace ridge::inline core {

// From 1.
using PortNumber = u8;

namespace command {

using hw::Opcode;

using QueryFw = Command<Opcode::query_fw, Nothing, Nothing, hw::FirmwareInfo>;
using QueryDevCap = Command<Opcode::query_dev_cap, Nothing, Nothing, hw::DeviceLimits>;
using QueryAdapter = Command<Opcode::query_adapter, Nothing, Nothing, hw::AdapterInfo>;
using RunFw = Command<Opcode::run_fw>;
using InitHca = Command<Opcode::init_hca, Nothing, hw::InitHca>;
using CloseHca = Command<Opcode::close_hca>;

// The subject of a MAP command is the number of chunks, and that of UNMAP_ICM the number of pages.
using MapFa = Command<Opcode::map_fa, u32, Bytes>;
using UnmapFa = Command<Opcode::unmap_fa>;
using SetIcmSize = Command<Opcode::set_icm_size, Nothing, u64, u64>;
using MapIcmAux = Command<Opcode::map_icm_aux, u32, Bytes>;
using UnmapIcmAux = Command<Opcode::unmap_icm_aux>;
using MapIcm = Command<Opcode::map_icm, u32, Bytes>;
using UnmapIcm = Command<Opcode::unmap_icm, u32, u64>;

using Sw2HwMpt = Command<Opcode::sw2hw_mpt, MptIndex, hw::Mpt>;
using Hw2SwMpt = Command<Opcode::hw2sw_mpt, MptIndex>;
using SyncTpt = Command<Opcode::sync_tpt>;

using Sw2HwEq = Command<Opcode::sw2hw_eq, EqNumber, hw::EqContext>;
using MapEq = Command<Opcode::map_eq, hw::MapEqModifier, u64>;
using Sw2HwCq = Command<Opcode::sw2hw_cq, CqNumber, hw::CqContext>;
using ModifyCq = Command<Opcode::modify_cq, CqNumber, hw::CqContext>;
using ArmSrq = Command<Opcode::arm_srq, SrqNumber, u64>;

using QueryQp = Command<Opcode::query_qp, QpNumber, Nothing, hw::QpMailbox>;
using ConfSpecialQp = Command<Opcode::conf_special_qp, QpNumber>;

using SetPort = Command<Opcode::set_port, PortNumber, hw::SetPort>;
using ClosePort = Command<Opcode::close_port, PortNumber>;
using MadIfc = Command<Opcode::mad_ifc, hw::mad_ifc::Modifier, Bytes, hw::ib::Mad>;

} // namespace command
} // namespace ridge::inline core
