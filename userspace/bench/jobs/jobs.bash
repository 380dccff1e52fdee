# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The guest's side of job_costs.py. Both ends of each job are in this guest, which has one card with two ports.

# shellcheck source=userspace/tests/consumers/workloads.bash
. /ridge/userspace/tests/consumers/workloads.bash
# shellcheck source=scripts/ridgelab/guest/waiting.bash
. /ridge/scripts/ridgelab/guest/waiting.bash

# The model answers in the host's time. Left alone, it would be chance whether the guest goes to sleep first.
measure() {
	lab-fault slow-sends ms=2
	ridge-job "$@"
	lab-fault clear
}

nvme_reads() {
	storage_prepare
	nvme_serve >/dev/null
	modprobe nvme-rdma
	echo "nqn=ridge,transport=rdma,traddr=$SERVER,trsvcid=4420,keep_alive_tmo=600" >/dev/nvme-fabrics
	within 120 test -e /dev/nvme0n1
	measure read "$1" /dev/nvme0n1
}

# From the first port to the second.
tcp_stream() {
	local second=${LINK%0}1
	ip netns add far
	ip link set "$second" netns far
	ip -n far address add "$NETWORK.2/24" dev "$second"
	ip -n far link set "$second" up
	ping -q -c 1 -w 120 "$NETWORK.2" >/dev/null
	measure stream "$1" /run/netns/far "$NETWORK.2"
}
