/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The module's parameters. Documentation/module.md describes them. */
#ifndef RIDGE_PARAMETERS_H
#define RIDGE_PARAMETERS_H

#include <linux/types.h>

/* Zero stands for the chip's default. */
struct ridge_table_sizes {
	unsigned int qps;
	unsigned int cqs;
	unsigned int srqs;
	unsigned int mpts;
	unsigned int mtt_segments;
	unsigned int groups;
	unsigned int responder_reads;
	unsigned int address_vectors;
};

struct ridge_parameters {
	unsigned int command_timeout_ms;
	unsigned int health_poll_ms;
	unsigned int port_types[2]; /* 1 for InfiniBand, 2 for Ethernet, and 0 to leave it open */
	int log_group_entry_size;
	bool force_ib;
	bool msi_x;
	bool only_chosen;
	bool poll_commands;
	struct ridge_table_sizes sizes;
};

#endif
