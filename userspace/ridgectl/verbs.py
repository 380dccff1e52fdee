# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Asks libibverbs itself, which falls back from one provider to another without a word."""

import ctypes
import functools
import os
from ctypes import POINTER, c_char_p, c_int, c_void_p

POLL_CQ = 12  # its place among the pointers that begin struct ibv_context, which is public ABI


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


def providers() -> dict[str, str]:
    """The library that a new process gets for each device that it can open."""
    verbs, count = library(), c_int()
    if not verbs or not (devices := verbs.ibv_get_device_list(ctypes.byref(count))):
        return {}
    found = {}
    for device in map(c_void_p, devices[:count.value]):
        if context := verbs.ibv_open_device(device):
            found[verbs.ibv_get_device_name(device).decode()] = file_holding(c_void_p(context[POLL_CQ]))
            verbs.ibv_close_device(context)
    verbs.ibv_free_device_list(devices)
    return found
