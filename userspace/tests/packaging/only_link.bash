# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Steps of check_install.py about the host's only link: a bridge over a bond of the third card's ports. The
# machine's own manager sets it up at each boot. A foreign NIC in the namespace `far` plays the gateway.
# shellcheck source=userspace/tests/system/handover.bash
. /ridge/userspace/tests/system/handover.bash

interfaces_of() { ls "/sys/bus/pci/devices/0000:0$1:00.0/net"; }
has_ifupdown() { command -v ifup >/dev/null; }

configure_the_network() {
	local ports
	mapfile -t ports < <(interfaces_of 3)
	((${#ports[@]} == 2))
	if has_ifupdown; then
		cat >/etc/network/interfaces <<-END
			auto lo bond0 vmbr0 vmbr0.7
			iface lo inet loopback
			iface bond0 inet manual
			  bond-slaves ${ports[*]}
			  bond-mode active-backup
			  bond-miimon 100
			  mtu 4000
			iface vmbr0 inet static
			  address 10.0.0.1/24
			  gateway 10.0.0.2
			  bridge-ports bond0
			  bridge-stp off
			  bridge-fd 0
			iface vmbr0.7 inet static
			  address 10.0.7.1/24
		END
		ifup -a
	else
		unit bond.netdev '[NetDev]' Name=bond0 Kind=bond MTUBytes=4000 '[Bond]' Mode=active-backup MIIMonitorSec=100ms
		unit bridge.netdev '[NetDev]' Name=vmbr0 Kind=bridge
		unit tagged.netdev '[NetDev]' Name=vmbr0.7 Kind=vlan '[VLAN]' Id=7
		unit members.network '[Match]' "Name=${ports[*]}" '[Network]' Bond=bond0
		unit bond.network '[Match]' Name=bond0 '[Network]' Bridge=vmbr0
		unit bridge.network '[Match]' Name=vmbr0 '[Network]' Address=10.0.0.1/24 Gateway=10.0.0.2 VLAN=vmbr0.7
		unit tagged.network '[Match]' Name=vmbr0.7 '[Network]' Address=10.0.7.1/24
		systemctl enable --now systemd-networkd.service
	fi
}

the_network_works() {
	local port
	within 180 all_answer 10.0.{0,7}.2
	ip route | grep 'default via 10.0.0.2 dev vmbr0'
	[[ $(interfaces_of 3 | wc -l) == 2 ]]
	for port in $(interfaces_of 3); do ip link show "$port" | grep 'mtu 4000 .*master bond0 state UP'; done
}

# keeping_the_network COMMAND...
keeping_the_network() {
	the_network_works
	network_state >/tmp/before
	"$@"
	within 60 is_as_before || { cat /tmp/difference && return 1; }
	the_network_works
}

enable_without_a_gateway_or_a_terminal() {
	local enabling status=0
	setsid ridgectl enable 03:00.0 --force >said 2>&1 &
	enabling=$!
	within 300 test ! -e /sys/bus/pci/drivers/mlx4_core/0000:03:00.0
	ip -n far address del 10.0.0.2/24 dev far0
	within 300 is_on 3 ib_ridge
	kill -HUP $enabling
	wait $enabling || status=$?
	ip -n far address add 10.0.0.2/24 dev far0
	cat said
	((status == 1))
}

a_silent_gateway_brings_stock_back() {
	keeping_the_network enable_without_a_gateway_or_a_terminal
	grep 'the gateway 10.0.0.2 does not answer, so 0000:03:00.0 goes back' said
	is_on 3 mlx4_core
	[[ ! -e /etc/ridge/cards ]]
}

# The first card runs the subnet manager, and stays where it is.
ipoib_comes_back() {
	local link verb manager
	link=$(interfaces_of 2)
	systemctl stop opensm.service
	opensm --timeout 2000 --log_file /share/opensm.log &
	manager=$!
	if has_ifupdown; then
		printf '%s\n' "iface $link inet static" '  address 10.0.4.1/24' '  mtu 2000' '  gateway 10.0.4.2' '  metric 50' \
			>>/etc/network/interfaces
		ifup "$link"
	else
		unit ipoib.network '[Match]' "Name=$link" '[Link]' MTUBytes=2000 '[Network]' Address=10.0.4.1/24 \
			'[Route]' Gateway=10.0.4.2 Metric=50
		networkctl reload
	fi
	within 180 has_address "$link" 10.0.4.1
	for verb in enable disable; do
		within 180 has_link "$link"
		keeping_the_network ridgectl $verb 02:00.0 --once --force
		[[ $verb == disable ]] || is_on 2 ib_ridge
	done
	within 180 has_link "$link"

	kill $manager
	wait $manager || true
	if has_ifupdown; then ifdown "$link"; else rm /etc/systemd/network/ipoib.network && networkctl reload; fi
	ip link set "$link" down
}
