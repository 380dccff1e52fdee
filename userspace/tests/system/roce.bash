# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Steps of test_roce.py and test_steering.py, beside those of ethernet.bash.
# shellcheck source=userspace/tests/system/ethernet.bash
. /ridge/userspace/tests/system/ethernet.bash

OWN=$((LAB_GUEST + 1))
on_server() { ((LAB_GUEST != 0)) || "$@"; }
on_client() { ((LAB_GUEST == 0)) || "$@"; }

# find_gid DEVICE ENDING VERSION leaves in `gid` the index of a GID of the first port.
find_gid() {
	local port=/sys/class/infiniband/$1/ports/1
	for ((gid = 0; gid < 32; gid++)); do
		[[ $(<"$port/gids/$gid") == *"$2" && $(<"$port/gid_attrs/types/$gid") == *"v$3" ]] && return
	done 2>/dev/null
	return 1
}

# own_gid DEVICE NETWORK 4|6 VERSION waits for the GID of an address that give_addresses has given.
own_gid() {
	local ending
	if (($3 == 4)); then printf -v ending 'ffff:0a00:%02x%02x' "$2" $OWN; else printf -v ending 'fd00:%04d:%s%04d' "$2" "0000:0000:0000:0000:0000:" $OWN; fi
	within 60 find_gid "$1" "$ending" "$4"
}

# check_data DEVICE NETWORK 4|6 VERSION
check_data() {
	own_gid "$@"
	lab-pair "timeout 200 ridge-datacheck --device $1 --gid $gid" "timeout 200 ridge-datacheck --device $1 --gid $gid 10.0.$2.1"
}

# pingpongs DEVICE NETWORK VERSION
pingpongs() {
	local kind
	own_gid "$1" "$2" 4 "$3"
	for kind in rc uc "ud -s 1000" srq; do
		local program="timeout 120 ibv_${kind%% *}_pingpong ${kind#"${kind%% *}"} -d $1 -g $gid -n 20"
		lab-pair "$program" "$program 10.0.$2.1"
	done
}

rping_to() { lab-pair "timeout 120 rping -s -V -C 5 -a $1" "timeout 120 rping -c -V -v -C 5 -a $1"; }

# connection_manager_uses DEVICE MODE TYPE_OF_SERVICE
connection_manager_uses() {
	local settings=/sys/kernel/config/rdma_cm
	mountpoint -q /sys/kernel/config || mount -t configfs configfs /sys/kernel/config
	mkdir -p "$settings/$1"
	echo "$2" >"$settings/$1/ports/1/default_roce_mode"
	echo "$3" >"$settings/$1/ports/1/default_roce_tos"
	rmdir "$settings/$1"
	lab-barrier
}

has_ports() {
	local ports=(/sys/class/infiniband/mlx4_0/ports/*)
	((${#ports[@]} == $1)) && grep -q ACTIVE /sys/class/infiniband/mlx4_0/ports/1/state
} 2>/dev/null

# make_bond MODE
make_bond() {
	ip address flush eth0
	ip -batch - <<-END
		link set eth0 down
		link add bond type bond mode $1 miimon 100
		link set eth0 master bond
		link set eth1 master bond
		$(give_addresses bond 0 $OWN)
	END
	within 120 has_ports 1
}

queue_packets() { ethtool -S eth0 | sed -n "s/^ *rx$1_packets: //p"; }

# arrivals UDP_PORT prints how many of 20 datagrams from `far`, each of a flow of its own, each queue of eth0 got.
arrivals() {
	local before=("$(queue_packets 0)" "$(queue_packets 1)")
	far bash -c "for _ in {1..20}; do echo >/dev/udp/10.0.0.1/$1; done"
	answers 10.0.0.2 >/dev/null
	echo "port $1: $((($(queue_packets 0) - before[0]) / 20)) $((($(queue_packets 1) - before[1]) / 20))"
}
