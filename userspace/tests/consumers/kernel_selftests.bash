# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Runs the kernel's selftests for network drivers in a guest, between eth0 and eth1. Each prints its own verdicts.

SELFTESTS=/ridge/build/lab/selftests/tools/testing/selftests/drivers/net
export PYTHONDONTWRITEBYTECODE=1

# `ip vrf exec` needs BPF on cgroups, which the debug kernel lacks. It only ever runs ping, which can bind itself.
# shellcheck disable=SC2317,SC2329 # the tests call it
let_ping_bind_to_vrfs() {
	ip() { if [[ $1 == vrf && $2 == exec ]]; then "$4" -I "$3" "${@:5}"; else command ip "$@"; fi; }
	export -f ip
}

# These take the two ports as they are, and want no address on them.
run_on_ports() {
	ip address flush eth0
	for program; do
		echo "=== $program"
		(cd "$SELFTESTS/hw" && WAIT_TIME=2 INTERFACE_TIMEOUT=20 KSFT_MACHINE_SLOW=yes \
			timeout 1200 "./${program#hw/}" eth0 eth1) || true
	done
}

# These want a peer in another namespace.
run_with_peer() {
	split_cards 1
	answers 10.0.0.2 >/dev/null
	answers fd00:0::2 >/dev/null
	for program; do
		echo "=== $program"
		NETIF=eth0 LOCAL_V4=10.0.0.1 REMOTE_V4=10.0.0.2 LOCAL_V6=fd00::1 REMOTE_V6=fd00::2 \
			REMOTE_TYPE=netns REMOTE_ARGS=far REMOTE_IF=far0 timeout 900 "$SELFTESTS/$program" || true
	done
}
