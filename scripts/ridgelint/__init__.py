# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The linters, and the checks of the source tree's own rules."""
