# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Steps of test_ethernet.py and test_network.py. Interfaces are numbered by card and then by port.

echo_peer() { python3 -BS /ridge/userspace/tests/system/echo_peer.py "$@"; }
frames() { python3 -BS /ridge/userspace/tests/system/frames.py "$@"; }
pressure() { python3 -BS /ridge/userspace/tests/system/pressure.py "$@"; }
answers() { ping -qc 1 -w 30 "$@"; }
is_silent() { ! ping -qc 1 -W 1 "$@"; }
has_link() { [[ $(<"/sys/class/net/$1/carrier") == 1 ]]; }
lacks_link() { ! has_link "$1"; }
far() { ip netns exec far "$@"; }
count_is() { (($(<"/sys/class/net/$1/statistics/$2") == $3)); }
card_has() { [[ $(lab-fault state "card=$1" "${2%=*}") == *"$2" ]]; }

# give_addresses LINK NETWORK HOST prints commands for `ip -batch`.
give_addresses() {
	echo "address add 10.0.$2.$3/24 dev $1"
	echo "address add fd00:$2::$3/64 dev $1 nodad"
	echo "link set $1 up"
}

# Every port is on one switch, and by default Linux answers ARP for any of its addresses on each.
answer_only_for_own_link() { echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore; }

# A bad checksum costs TCP only a retransmission, so the data alone would not show it.
checksum_errors() { nstat -asz '*CsumErrors' IpInHdrErrors | awk 'NR > 1 { sum += $2 } END { print sum }'; }
no_checksum_errors() { [[ $(checksum_errors) == 0 ]]; }

# Each card's second port moves to the namespace `far`. Network N then joins the ports of card N.
split_cards() {
	local card
	ip netns add far
	answer_only_for_own_link
	far sh -c 'echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore'
	for ((card = 0; card < $1; card++)); do
		ip link set "eth$((2 * card + 1))" netns far name "far$card"
		give_addresses "eth$((2 * card))" $card 1 | ip -batch -
		give_addresses "far$card" $card 2 | ip -n far -batch -
	done
	far python3 -BS /ridge/userspace/tests/system/echo_peer.py serve
}

# while_streaming COMMAND... runs it in the middle of a TCP stream across the first card.
while_streaming() {
	echo_peer stream 10.0.0.2 &
	local stream=$!
	within 180 test -e /tmp/streaming
	"$@"
	rm /tmp/streaming
	wait $stream
}

# has_recovered REPORTER TIMES
has_recovered() { [[ $(devlink health show pci/0000:01:00.0 reporter "$1") == *healthy*"recover $2"* ]]; }

crash_card() {
	lab-fault catastrophic
	within 180 has_recovered fw_fatal "$1"
}

sleep_and_wake() {
	echo devices >/sys/power/pm_test
	echo mem >/sys/power/state
}

# The link must not even blink.
change_queues() {
	local before setting
	before=$(</sys/class/net/eth0/carrier_changes)
	for setting in "$@"; do
		# shellcheck disable=SC2086 # a setting is several words
		ethtool $setting
	done
	[[ $(</sys/class/net/eth0/carrier_changes) == "$before" ]]
}

# loses_two_frames FAULT STATISTIC
loses_two_frames() {
	lab-fault "$1" port=1 frames=2
	answers 10.0.0.2
	within 30 count_is eth0 "$2" 2
}

# starve_page_allocations PERCENT strikes those that the driver makes in its polls.
starve_page_allocations() {
	local knobs=/sys/kernel/debug/fail_page_alloc start
	start=$(</sys/module/ib_ridge/sections/.text)
	echo 0 | tee $knobs/{verbose,min-order} >/dev/null
	echo 9 >$knobs/stacktrace-depth
	printf '%#x' "$start" >$knobs/require-start
	printf '%#x' $((start + $(</sys/module/ib_ridge/coresize))) >$knobs/require-end
	echo -1 >$knobs/times
	echo "$1" >$knobs/probability
}

# The functions below take a card's number.

with_offloads_off() {
	local link=eth$((2 * $1))
	ethtool -K "$link" tx off rx off sg off
	echo_peer check "10.0.$1.2"
	ethtool -K "$link" tx on rx on sg on tso on
}

in_vlans() {
	local link=eth$((2 * $1)) id=$((10 + $1)) setting
	ip link add link "$link" name "v$id" type vlan id $id
	ip link add link "$link" name "s$id" type vlan id $id protocol 802.1ad
	ip -n far link add link "far$1" name "v$id" type vlan id $id
	ip -n far link add link "far$1" name "s$id" type vlan id $id protocol 802.1ad
	{ give_addresses "v$id" $id 1 && give_addresses "s$id" 1$id 1; } | ip -batch -
	{ give_addresses "v$id" $id 2 && give_addresses "s$id" 1$id 2; } | ip -n far -batch -
	for setting in off on; do
		ethtool -K "$link" rxvlan $setting txvlan $setting
		answers "10.0.$id.2"
		echo_peer check "10.0.$id.2" "10.0.1$id.2"
	done
}

has_counted_a_giant() { (($(far cat "/sys/class/net/$1/statistics/rx_length_errors") > 0)); }

with_jumbo_frames() {
	ip link set "eth$((2 * $1))" mtu 9600
	answers "10.0.$1.2"
	is_silent -M "do" -s 9572 "10.0.$1.2"
	within 30 has_counted_a_giant "far$1"
	ip -n far link set "far$1" mtu 9600
	answers -M "do" -s 9572 "10.0.$1.2"
	ip link set "eth$((2 * $1))" mtu 1500
	ip -n far link set "far$1" mtu 1500
	answers "10.0.$1.2"
}

# A macvlan adds a unicast filter, a bridge with an address of its own needs promiscuous mode, and IPv6 finds
# its neighbours by multicast.
with_other_addresses() {
	local link=eth$((2 * $1))
	give_addresses "far$1" "2$1" 2 | ip -n far -batch -
	ip link add link "$link" name other type macvlan
	give_addresses other "2$1" 1 | ip -batch -
	far ping -qc 1 -w 30 "10.0.2$1.1"
	far ping -qc 1 -w 30 "fd00:2$1::1"
	ip link delete other
	ip link add other address "02:00:00:00:01:0$1" type bridge
	ip link set "$link" master other
	give_addresses other "2$1" 1 | ip -batch -
	ip -n far neighbour flush all
	far ping -qc 1 -w 30 "10.0.2$1.1"
	ip link delete other
	ip link set "$link" address "02:00:00:00:02:0$1"
	ip -n far neighbour flush all
	answers "10.0.$1.2"
}
