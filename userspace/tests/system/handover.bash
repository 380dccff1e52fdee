# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Steps of test_handover.py. The first card has eth0 and eth1, and the second eth2 and eth3. The foreign NIC plays
# the gateway, in the namespace `far`.
# shellcheck source=userspace/tests/system/ethernet.bash
. /ridge/userspace/tests/system/ethernet.bash

is_on() { [[ /sys/bus/pci/devices/0000:0$1:00.0/driver -ef /sys/bus/pci/drivers/$2 ]]; }
has_address() { [[ $(ip -4 -o address show dev "$1") == *" $2"* ]]; }

undo_the_labs_network() { ip address flush eth0 && ip link set eth0 down; }

start_gateway() {
	answer_only_for_own_link
	ip netns add far
	ip link set "$LAB_FOREIGN" netns far name far0
	ip -n far -batch - <<-END
		$(give_addresses far0 0 2)
		address add 10.0.2.2/24 dev far0
		link add link far0 name tagged type vlan id 7
		$(give_addresses tagged 7 2)
	END
	printf '%s\n' 'interface far0' 'start 10.0.2.50' 'end 10.0.2.50' 'lease_file /dev/null' 'opt subnet 255.255.255.0' >/tmp/udhcpd.conf
	far busybox udhcpd /tmp/udhcpd.conf
}

# All that a switch should keep. IPoIB's hardware address holds a QP's number, and a DHCP client picks its metric.
network_state() {
	ip -j -d address show | jq -c '.[] | [.ifname, .mtu, .master, .ifalias, (.flags | index("UP") != null),
		(select(.link_type == "ether") | .address), .linkinfo.info_slave_data.isolated,
		(.linkinfo.info_data | .id, .egress_qos, .mode, .pkey), ([.addr_info[] | select(.scope != "link") | .local] | sort)]' | sort
	{ ip -4 -o route show table all && ip -6 -o route show table all; } | grep -v 'fe80\|ff00' |
		sed 's/ linkdown//g; /src 10.0.2.50/s/ metric.*//' | sort
	bridge -j -compressvlans vlan show | jq -c '.[]' | sort
	grep . /proc/sys/net/ipv4/conf/*/forwarding
}

is_as_before() { network_state | diff /tmp/before - >/tmp/difference; }

# switch_both_ways CHECK CARD... moves the cards to Ridge and back.
switch_both_ways() {
	local check=$1 card verb
	shift
	within 120 "$check"
	network_state | tee /tmp/before
	for verb in enable disable; do
		for card; do ridgectl $verb "0$card:00.0" --force; done
		within 30 is_as_before || { cat /tmp/difference && return 1; }
		within 60 "$check" || (set -x && "$check")
	done
}

all_answer() {
	local address
	for address; do ping -qc 1 -w 2 "$address" >/dev/null || return; done
} 2>/dev/null

# Each manager makes the same: a bridge over a bond on the first card, and a lease and a VLAN on the second.
managed_network_works() { has_address eth2 10.0.2.50 && all_answer 10.0.{0,2,7}.2; }

start_udev() {
	ln -sf /dev/null /etc/udev/rules.d/80-net-setup-link.rules
	ln -sf /dev/null /etc/udev/rules.d/80-drivers.rules
	/usr/lib/systemd/systemd-udevd --daemon
	udevadm trigger --subsystem-match=net --action=add --settle
}

# unit FILE LINE...
unit() { printf '%s\n' "${@:2}" >"/etc/systemd/network/$1"; }

start_networkd() {
	unit bond.netdev '[NetDev]' Name=bond Kind=bond '[Bond]' Mode=active-backup MIIMonitorSec=100ms
	unit span.netdev '[NetDev]' Name=span Kind=bridge
	unit tagged.netdev '[NetDev]' Name=tagged Kind=vlan '[VLAN]' Id=7
	unit members.network '[Match]' 'Name=eth0 eth1' '[Network]' Bond=bond
	unit bond.network '[Match]' Name=bond '[Network]' Bridge=span
	unit span.network '[Match]' Name=span '[Network]' Address=10.0.0.1/24 Gateway=10.0.0.2
	unit leased.network '[Match]' Name=eth2 '[Link]' MTUBytes=4000 '[Network]' DHCP=ipv4 VLAN=tagged '[DHCPv4]' ClientIdentifier=mac
	unit tagged.network '[Match]' Name=tagged '[Network]' Address=10.0.7.1/24
	[[ -s /etc/machine-id ]] || systemd-id128 new >/etc/machine-id
	start_udev
	install -d -o systemd-network /run/systemd/netif
	setsid --fork /usr/lib/systemd/systemd-networkd >networkd.log 2>&1
	within 30 test -e /run/systemd/netif/state
}

start_network_manager() {
	mkdir -p /run/dbus
	[[ -s /etc/machine-id ]] || systemd-id128 new >/etc/machine-id
	start_udev
	dbus-daemon --system --fork
	printf '%s\n' '[main]' 'no-auto-default=*' dns=none auth-polkit=false >/etc/NetworkManager/NetworkManager.conf
	mount -t tmpfs tmpfs /var/lib/NetworkManager
	setsid --fork NetworkManager --debug >manager.log 2>&1
	within 60 nmcli general status
	nmcli connection add type bridge ifname span stp no ip4 10.0.0.1/24 gw4 10.0.0.2
	nmcli connection add type bond ifname bond mode active-backup master span
	nmcli connection add type ethernet ifname eth0 master bond
	nmcli connection add type ethernet ifname eth1 master bond
	# This one would not come back by itself.
	nmcli connection add type ethernet ifname eth2 con-name leased mtu 4000 autoconnect no ipv6.method ignore
	nmcli connection up leased
	nmcli connection add type vlan ifname tagged dev eth2 id 7 ip4 10.0.7.1/24
}

start_ifupdown() {
	cat >/etc/network/interfaces <<-END
		auto bond span eth2 eth2.7
		iface bond inet manual
		  pre-up ip link add bond type bond mode active-backup miimon 100
		  pre-up ip link set eth0 master bond; ip link set eth1 master bond
		iface span inet static
		  pre-up ip link add span type bridge; ip link set bond master span
		  address 10.0.0.1/24
		  gateway 10.0.0.2
		iface eth2 inet dhcp
		iface eth2.7 inet static
		  address 10.0.7.1/24
	END
	mkdir -p /run/network
	mount -t tmpfs tmpfs /var/lib/dhcpcd
	ifup -a
}
