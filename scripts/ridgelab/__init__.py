# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The lab: a Debian tree in which Ridge is built, and QEMU guests that boot from it."""
