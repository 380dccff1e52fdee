# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# lab-barrier, lab-pair and lab-perftest. A bash script can source this, and start no process for them.
# shellcheck source=scripts/ridgelab/guest/waiting.bash
. /ridge/scripts/ridgelab/guest/waiting.bash

# lab-barrier [NAME]: waits until every guest has called it as often, with that name.
lab-barrier() {
	local name=${1:-unnamed} calls=0
	if (($# > 1)) || [[ ! $name =~ ^[[:alnum:]][[:alnum:]_.-]*$ ]]; then
		echo "usage: lab-barrier [NAME], where NAME has only letters, digits and _.-" >&2
		return 2
	fi
	[[ ! -e /run/lab-barrier-$name ]] || read -r calls <"/run/lab-barrier-$name"
	echo $((calls + 1)) >"/run/lab-barrier-$name"
	meet "barrier-$name-$calls"
}

count_tcp_listeners() {
	local table row rows
	listeners=0
	for table in /proc/net/tcp*; do
		mapfile -t rows <"$table"
		for row in "${rows[@]}"; do [[ $row != *":0000 0A "* ]] || listeners=$((listeners + 1)); done
	done
}

# Asking the connection manager takes a process, so that is done only now and then.
server_has_answered() {
	count_tcp_listeners
	((listeners > listeners_before)) || [[ ! -e /proc/$server ]] ||
		{ ((++polls % 20 == 0)) && [[ $(rdma resource show cm_id) == *"LISTEN"*" pid "* ]]; }
}

# lab-pair SERVER [CLIENT]: guest 0 runs the shell command SERVER; once that listens, guest 1 runs CLIENT.
# The default CLIENT is SERVER followed by guest 0's address, or $LAB_SERVER, as perftest and the pingpongs expect.
lab-pair() {
	local listeners listeners_before server polls=0 status=0
	if (($# < 1 || $# > 2 || LAB_GUESTS != 2)); then
		echo "usage: lab-pair SERVER [CLIENT], in each of two guests" >&2
		return 2
	fi
	if ((LAB_GUEST == 0)); then
		count_tcp_listeners
		listeners_before=$listeners
		eval "$1" &
		server=$!
		within 120 server_has_answered || echo "lab-pair: '$1' does not listen" >&2
		lab-barrier pair && wait "$server" || status=$?
	else
		lab-barrier pair && (eval "${2:-$1 ${LAB_SERVER:-192.0.2.1}}") || status=$?
	fi
	lab-barrier pair || return
	return $status
}

# lab-perftest PROGRAM [ARGUMENT...]: lab-pair for perftest, whose calibration of the CPU clock fails now and
# then under emulation. A run that this spoiled is repeated.
lab-perftest() {
	local attempt status outputs=()
	for attempt in 1 2 3 4; do
		status=0
		lab-pair "${*@Q} >/lab/run/$LAB_GUEST/perftest 2>&1" || status=$?
		outputs=("$(</lab/run/0/perftest)" "$(</lab/run/1/perftest)")
		lab-barrier perftest || return
		[[ ${outputs[*]} == *"Correlation coefficient"* ]] || break
		echo "lab-perftest: attempt $attempt could not calibrate the clock" >&2
	done
	echo "${outputs[LAB_GUEST]}"
	return $status
}
