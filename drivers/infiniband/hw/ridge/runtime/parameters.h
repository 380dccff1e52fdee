/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The module's parameters. Documentation/module.md describes them. */
#ifndef RIDGE_PARAMETERS_H
#define RIDGE_PARAMETERS_H

#include <linux/types.h>

struct ridge_parameters {
	unsigned int command_timeout_ms;
	unsigned int health_poll_ms;
	bool force_ib;
	bool msi_x;
	bool poll_commands;
};

#endif
