# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The guest's side of test_recovery.py.
# shellcheck source=scripts/ridgelab/guest/waiting.bash
. /ridge/scripts/ridgelab/guest/waiting.bash

address_of() { basename "$(readlink "/sys/class/infiniband/$1/device")"; }

# Card N is alone on bus N + 1.
card_of() {
	local address
	address=$(address_of "$1")
	echo "card=$((0x${address:5:2} - 1))"
}

count() {
	local answer
	answer=$(lab-fault state "$@")
	echo "${answer#*=}"
}

link_of() {
	local link
	for link in "/sys/class/infiniband/$1"/device/net/*; do
		[[ $(<"$link/dev_port") != 0 ]] || echo "${link##*/}"
	done
}

is_active() { [[ -e /sys/class/infiniband/$1 && $(<"/sys/class/infiniband/$1/ports/1/state") == 4:* ]]; }

# on_each OPTION DEVICE...: runs ridge-recovery-test on all of them at once.
on_each() {
	local device unfit process processes=() status=0
	modprobe ridge_consumer
	for device in "${@:2}"; do
		[[ $device == mlx4* ]] && unfit=infinihost || unfit=connectx,connectx3
		RIDGE_TEST_DEVICE=$device ridge-recovery-test "$1" --without=$unfit >"$device.out" 2>&1 &
		processes+=($!)
	done
	for process in "${processes[@]}"; do wait "$process" || status=1; done
	for device in "${@:2}"; do
		echo "=== $device"
		cat "$device.out"
	done
	return $status
}

# start_opensm DEVICE [OPTION...]
start_opensm() {
	local gid
	gid=$(<"/sys/class/infiniband/$1/ports/1/gids/0")
	gid=${gid//:/}
	rm -f /tmp/opensm.log
	OSM_CACHE_DIR=/run/opensm/1 OSM_TMP_DIR=/run/opensm/1 opensm --guid "0x${gid:16}" --timeout 2000 \
		--log_file /tmp/opensm.log --debug 2 "${@:2}" >/dev/null 2>&1 &
	within 120 subnet_is_up
}

subnet_is_up() { [[ -e /tmp/opensm.log && $(</tmp/opensm.log) == *"SUBNET UP"* ]]; }

# An orderly end takes it ten seconds.
stop_opensm() {
	pkill -KILL -x opensm || true
	within 60 eval '! pgrep -x -r R,S,D opensm >/dev/null'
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

sleep_and_wake() {
	local device
	local -A resets unclean
	for device; do
		resets[$device]=$(count resets "$(card_of "$device")")
		unclean[$device]=$(count unclean_resets "$(card_of "$device")")
	done
	hold_stopped "$1"
	echo 0 >/sys/module/suspend/parameters/pm_test_delay
	echo devices >/sys/power/pm_test
	echo mem >/sys/power/state

	pkill -KILL ibv_rc_pingpong
	stop_opensm
	for device in mlx4_0 "$@"; do within 120 test -e "/sys/class/infiniband/$device/device/net"; done
	start_opensm mlx4_0
	ip -batch - <<<"address add 192.0.2.1/24 dev $(link_of mlx4_0)"$'\n'"link set $(link_of mlx4_0) up"
	for device; do
		echo "resets $(($(count resets "$(card_of "$device")") - resets[$device]))," \
			"of them unclean $(($(count unclean_resets "$(card_of "$device")") - unclean[$device]))"
	done
}

# Each SIGHUP starts a sweep of the whole subnet.
unbind_under_opensm() {
	local address card manager
	address=$(address_of "$1") card=$(card_of "$1")
	stop_opensm
	start_opensm "$1"
	manager=$!
	while kill -HUP $manager 2>/dev/null; do nap 0.2; done &
	nap 1
	echo "$address" >/sys/bus/pci/drivers/ib_ridge/unbind
	echo "unbound: $(lab-fault state bus_master phase "$card")"
	stop_opensm
	wait $!
}

# restart_opensm_under_traffic ROUNDS DEVICE...
# IPoIB resets its QP when the link is set down, and when the first P_Key of the port changes.
restart_opensm_under_traffic() {
	local device round links=() pings=() pkey=1 up_until
	local -A cycles
	for device in "${@:2}"; do
		cycles[$device]=$(count qp_error_cycles "$(card_of "$device")")
		links+=("$(link_of "$device")")
		ping -q -i 0.3 -s 1000 -I "${links[-1]}" 192.0.2.1 >/dev/null 2>&1 &
		pings+=($!)
	done
	for ((round = 1; round <= $1; round++)); do
		stop_opensm
		nap 1
		echo "Default=0x7fff,ipoib : ALL=full;" >/tmp/partitions
		((round % 10 != 5)) || echo "First=$((pkey++)),ipoib,indx0 : ALL=full;" >>/tmp/partitions
		up_until=$((SECONDS + 3))
		start_opensm mlx4_0 --Pconfig /tmp/partitions
		for device in "${links[@]}"; do printf 'link set %s down\nlink set %s up\n' "$device" "$device"; done |
			ip -batch -
		while ((SECONDS < up_until)); do nap 0.5; done
	done
	kill "${pings[@]}"
	for device in "${@:2}"; do
		echo "cycles $(($(count qp_error_cycles "$(card_of "$device")") - cycles[$device]))"
	done
	dmesg | grep -E 'ib[0-9]+: ' | tail -n 100 || true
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
