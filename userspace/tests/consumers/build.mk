# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Other people's software on top of Ridge. Only `make soak` needs it.

SOAK_PACKAGES += ethtool libfabric-bin libopenmpi-dev nfs-kernel-server nvme-cli openmpi-bin python3-pyverbs ucx-utils
SOAK_PACKAGES += dpdk-dev librte-net-mlx4-25 open-iscsi
SOAK_PACKAGES += dbus dhcpcd-base ifupdown network-manager udev
# For the kernel's selftests.
SOAK_PACKAGES += iperf3 jq linux-source-6.12 netsniff-ng python3-jsonschema python3-yaml socat tcpdump

.PHONY: soak-programs kernel-selftests
soak-programs: $(BUILD)/bin/ridge-mpi-exchange kernel-selftests

$(BUILD)/bin/ridge-mpi-exchange: userspace/tests/consumers/mpi_exchange.c
	@mkdir -p $(@D)
	mpicc -O2 -Wall -Wextra -Werror $< -o $@

# The selftests for network drivers, from Debian's source of the guests' kernel. Its csum.py wants the
# name of the peer's interface, which its library does not yet give, and an emulated sender takes longer to start.
SELFTEST_PARTS := Documentation/netlink tools/net/ynl tools/include $(addprefix tools/testing/selftests/,kselftest.h drivers/net net)
CHECKSUM_TOOL := $(BUILD)/selftests/tools/testing/selftests/net/lib/csum
kernel-selftests: $(CHECKSUM_TOOL)

$(CHECKSUM_TOOL):
	@mkdir -p $(BUILD)/selftests
	tar -xf /usr/src/linux-source-6.12.tar.xz -C $(BUILD)/selftests --strip-components=1 \
		$(SELFTEST_PARTS:%=linux-source-6.12/%)
	sed -i '/^class NetDrvEpEnv/,$$s/^        self.ifname = .*/&; self.remote_ifname = self.env["REMOTE_IF"]/' \
		$(@D)/../../drivers/net/lib/py/env.py
	sed -i 's/cfg_timeout_ms = /&8 * /' $@.c
	$(CC) -O2 -w -D_GNU_SOURCE -I$(@D)/../.. $@.c -o $@
