# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The guest's side of test_recovery.py.
# shellcheck source=scripts/ridgelab/guest/waiting.bash
. /ridge/scripts/ridgelab/guest/waiting.bash

address_of() { basename "$(readlink "/sys/class/infiniband/$1/device")"; }

# on_each FILTER DEVICE...: runs ridge-recovery-test on all of them at once.
on_each() {
	local device process processes=() status=0
	modprobe ridge_consumer
	for device in "${@:2}"; do
		RIDGE_TEST_DEVICE=$device ridge-recovery-test --gtest_filter="$1" >"$device.out" 2>&1 &
		processes+=($!)
	done
	for process in "${processes[@]}"; do wait "$process" || status=1; done
	for device in "${@:2}"; do
		echo "=== $device"
		cat "$device.out"
	done
	return $status
}

is_listening() { [[ $(ss -Hltn sport = "$1") ]]; }
has_connected_pair() { (($(rdma resource show qp link "$1/1" | grep -c 'RC state RTS') == 2)); }

# Leaves each device with two processes that were stopped in mid-traffic.
hold_stopped() {
	local device pingpong server port=18700
	for device; do
		pingpong=(ibv_rc_pingpong --events --iters 100000000 --ib-dev "$device" --port $((++port)))
		"${pingpong[@]}" >/dev/null 2>&1 &
		server=$!
		within 60 is_listening $port
		"${pingpong[@]}" localhost >/dev/null 2>&1 &
		within 60 has_connected_pair "$device"
		kill -STOP $server $!
	done
}

look_inside() {
	local address tracing=/sys/kernel/tracing
	address=$(address_of "$1")
	devlink dev info "pci/$address"
	mountpoint -q $tracing || mount -t tracefs tracefs $tracing
	echo 1 >$tracing/events/ib_ridge/enable
	cat "/sys/class/infiniband/$1/ports/1/lid"
	echo 0 >$tracing/events/ib_ridge/enable
	cat $tracing/trace
}

verdict() { if "${@:2}" 2>/dev/null; then echo "$1 passed"; else echo "$1 failed"; fi; }
in_kernel() { echo "$1 mthca0" >/proc/ridge-consumer; }
reads_lid() { cat /sys/class/infiniband/mthca0/ports/1/lid >/dev/null; }

try_module() {
	lab-fault event type=cq_error on=HW2SW_CQ when=after quiet=1 times=all
	lab-fault event type=qp_fatal on=RST2INIT_QP number=0 times=all
	verdict "$1: last_events" in_kernel last_events_reach_no_successor
	lab-fault clear
	lab-fault stale-token times=all
	verdict "$1: stale_tokens" eval 'reads_lid && reads_lid'
	lab-fault clear
	rmmod ib_ridge
}

# The module as it is, and then each folder's.
try_mutants() {
	local mutant
	modprobe -a ib_ridge ridge_consumer
	try_module ridge
	for mutant; do
		insmod "$mutant/ib_ridge.ko"
		try_module "$mutant"
	done
}
