# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Compares what two drivers said to a card. Documentation/conversation.md explains the method."""
