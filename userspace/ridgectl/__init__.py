# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The administrator's tool. It needs only Python, so that it works before anything is built."""

VERSION = "0.1.0"
