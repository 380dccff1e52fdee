# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Other people's software on top of Ridge. Only `make soak` needs it.

SOAK_PACKAGES += ethtool libfabric-bin libopenmpi-dev nfs-kernel-server nvme-cli openmpi-bin python3-pyverbs ucx-utils

.PHONY: soak-programs
soak-programs: $(BUILD)/bin/ridge-mpi-exchange

$(BUILD)/bin/ridge-mpi-exchange: userspace/tests/consumers/mpi_exchange.c
	@mkdir -p $(@D)
	mpicc -O2 -Wall -Wextra -Werror $< -o $@
