# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The guest's side of job_costs.py. Both ends of each job are in this guest, which has two cards.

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

# The card's timers run in the host's time too, so each burst gets long enough to arrive whole.
fix_moderation() {
	[[ $1 == ib* ]] || ethtool -C "$1" adaptive-rx off tx-usecs 5000 tx-frames 256
	ethtool -C "$1" rx-usecs 5000 rx-frames 256
}

# From one card to the other. On one card, the stock drivers would serve both ends with a single interrupt.
tcp_stream() {
	local second=${LINK%0}2
	fix_moderation "$LINK"
	fix_moderation "$second"
	# TCP would size its bursts by the round trip's time.
	sysctl -q net.ipv4.tcp_min_tso_segs=64
	ip netns add far
	# That time also sizes its buffer, which over Ethernet decides between one ACK for each write and two.
	[[ $LINK == ib* ]] || ip netns exec far sysctl -q net.ipv4.tcp_rmem='4096 524288 524288'
	ip link set "$second" netns far
	ip -n far address add "$NETWORK.2/24" dev "$second"
	ip -n far link set "$second" up
	ping -q -c 1 -w 120 "$NETWORK.2" >/dev/null
	measure stream "$1" /run/netns/far "$NETWORK.2"
}
