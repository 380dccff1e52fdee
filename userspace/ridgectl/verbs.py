# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Asks libibverbs itself: for limits, and for the provider, since it falls back without a word."""

import ctypes
import functools
import os
from collections.abc import Iterator
from ctypes import POINTER, c_char, c_char_p, c_int, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

POLL_CQ = 12  # its place among the pointers that begin struct ibv_context, which is public ABI

Limits = dict[str, int]


def fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class DeviceAttributes(ctypes.Structure):
    """struct ibv_device_attr. What is not a limit has an underscore, here and below."""

    _fields_ = [
        ("_fw_ver", c_char * 64), *fields(c_uint64, "_node_guid _sys_image_guid max_mr_size page_size_cap"),
        *fields(c_uint32, """vendor_id vendor_part_id hw_ver max_qp max_qp_wr device_cap_flags max_sge
            max_sge_rd max_cq max_cqe max_mr max_pd max_qp_rd_atom max_ee_rd_atom max_res_rd_atom
            max_qp_init_rd_atom max_ee_init_rd_atom atomic_cap max_ee max_rdd max_mw max_raw_ipv6_qp
            max_raw_ethy_qp max_mcast_grp max_mcast_qp_attach max_total_mcast_qp_attach max_ah max_fmr
            max_map_per_fmr max_srq max_srq_wr max_srq_sge"""),
        ("max_pkeys", c_uint16), *fields(c_uint8, "local_ca_ack_delay phys_port_cnt")]


class PortAttributes(ctypes.Structure):
    _fields_ = [
        *fields(c_uint32, "_state max_mtu _active_mtu gid_tbl_len port_cap_flags max_msg_sz _pkeys _qkeys"),
        *fields(c_uint16, "pkey_tbl_len _lid _sm_lid"), *fields(c_uint8, "_lmc max_vl_num"),
        ("_rest", c_uint8 * 16)]


class SymbolInfo(ctypes.Structure):
    _fields_ = [("file", c_char_p), ("base", c_void_p), ("name", c_char_p), ("address", c_void_p)]


@functools.cache
def library() -> ctypes.CDLL | None:
    try:
        verbs = ctypes.CDLL("libibverbs.so.1")
    except OSError:
        return None
    verbs.ibv_get_device_list.restype = POINTER(c_void_p)
    verbs.ibv_get_device_name.restype = c_char_p
    verbs.ibv_open_device.restype = POINTER(c_void_p)
    return verbs


def file_holding(address: c_void_p) -> str:
    info = SymbolInfo()
    ctypes.CDLL(None).dladdr(address, ctypes.byref(info))
    return os.path.realpath(os.fsdecode(info.file)) if info.file else ""


def library_file() -> str | None:
    verbs = library()
    return file_holding(ctypes.cast(verbs.ibv_open_device, c_void_p)) if verbs else None


def contexts() -> Iterator[tuple[ctypes.CDLL, str, Any]]:
    """Opens each device that it can, in turn."""
    verbs, count = library(), c_int()
    if not verbs or not (devices := verbs.ibv_get_device_list(ctypes.byref(count))):
        return
    for device in map(c_void_p, devices[:count.value]):
        if context := verbs.ibv_open_device(device):
            yield verbs, verbs.ibv_get_device_name(device).decode(), context
            verbs.ibv_close_device(context)
    verbs.ibv_free_device_list(devices)


def providers() -> dict[str, str]:
    """The library that a new process gets for each device."""
    return {name: file_holding(c_void_p(context[POLL_CQ])) for _, name, context in contexts()}


def query(verb: Any, answer: ctypes.Structure, *arguments: Any) -> Limits:
    if verb(*arguments, ctypes.byref(answer)):
        return {}
    return {field[0]: getattr(answer, field[0]) for field in answer._fields_ if not field[0].startswith("_")}


def limits(device: str) -> tuple[Limits, dict[int, Limits]]:
    """The device's, and each port's."""
    of_device, of_ports = {}, {}
    for verbs, name, context in contexts():
        if name == device:
            of_device = query(verbs.ibv_query_device, DeviceAttributes(), context)
            of_ports = {port: query(verbs.ibv_query_port, PortAttributes(), context, port)
                        for port in range(1, of_device.get("phys_port_cnt", 0) + 1)}
    return of_device, of_ports
