# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The steps of check_install.py, run as root in the guest. It has a ConnectX-3 and an InfiniHost III Lx on
# InfiniBand, and a ConnectX-3 on Ethernet.
# shellcheck source=scripts/ridgelab/guest/waiting.bash
. /ridge/scripts/ridgelab/guest/waiting.bash
# shellcheck source=userspace/tests/packaging/only_link.bash
. /ridge/userspace/tests/packaging/only_link.bash

cards=(/sys/bus/pci/devices/0000:0{1,2}:00.0)
# There is no package where rdma-core's source could not be had.
if compgen -G '/root/build/ridge-provider_*' >/dev/null; then provider=ridge; else provider=stock; fi

run_steps() {
	local step status
	export DEBIAN_FRONTEND=noninteractive
	cd /share || exit
	udevadm settle --timeout=600
	systemctl start ridge-booted.service || true # it would race with this job
	! has_ifupdown || systemctl start networking.service # and so would ifupdown2
	LAB_FOREIGN=$(ls /sys/bus/virtio/drivers/virtio_net/*/net) start_gateway
	for step; do
		(
			set -euxo pipefail
			"$step"
		) >"$step.log" 2>&1
		status=$?
		((status == 0)) || break
		echo "$SECONDS" >"$step.passed"
	done
	journalctl --boot --no-pager >journal.log
}

eventually() { within 300 "$@"; }
on_stock() { is_on 1 mlx4_core && is_on 2 ib_mthca && is_on 3 mlx4_core && [[ ! -e /sys/module/ib_ridge ]]; }
on_ridge() { is_on 1 ib_ridge && is_on 2 ib_ridge && is_on 3 ib_ridge; }
each_card_has() { [[ $(ridgectl status --json | grep -c "$1") == 3 ]]; }
providers_are() { each_card_has "\"provider\": \"$1\""; }
is_active() { grep -q ACTIVE "$1"/infiniband/*/ports/1/state; }
has_ipoib() { [[ -d $1/net && -d $1/infiniband_mad ]]; }
is_listening() { grep -q ':4853 0*:0000 0A' /proc/net/tcp*; }

# Debian's unit would start one for each port. The subnet stays up when this one has gone.
start_opensm() {
	local card
	for card in "${cards[@]}"; do eventually has_ipoib "$card"; done
	systemctl stop opensm.service
	opensm --once --timeout 2000 --log_file /share/opensm.log
	for card in "${cards[@]}"; do eventually is_active "$card"; done
}

# From one card to the other, and then back. Emulation spoils perftest's clock calibration now and then.
perftest_passes() {
	local devices=("${cards[0]}"/infiniband/* "${cards[1]}"/infiniband/*) server status
	for _ in 1 2 3 4; do
		status=0
		ib_write_bw --CPU-freq -n 50 -b -m 2048 -d "${devices[0]##*/}" >perftest.log 2>&1 &
		server=$!
		eventually is_listening
		ib_write_bw --CPU-freq -n 50 -b -m 2048 -d "${devices[1]##*/}" 127.0.0.1 >>perftest.log 2>&1 || status=$?
		wait $server || status=$?
		cat perftest.log
		grep -q 'Correlation coefficient' perftest.log || break
	done
	return $status
}

apt_installs_the_packages() {
	cd /root || return
	apt install --yes ./build/ridge*.deb
}

installing_takes_no_card() {
	dkms status | grep 'ridge/.*: installed'
	on_stock
	providers_are stock
	sha256sum --check --quiet /root/before.sha256
	journalctl --dmesg --grep 'mlx4_core: Initializing|systemd.*running in system mode' | head -n 1 | grep mlx4_core
}

stock_works() {
	start_opensm
	perftest_passes
}

enable_refuses_a_busy_card() {
	local interfaces=("${cards[0]}"/net/*) status=0
	ip link set "${interfaces[0]##*/}" up
	ridgectl enable || status=$?
	ip link set "${interfaces[0]##*/}" down
	((status == 4))
	on_stock
}

a_bond_counts_as_use() {
	local status=0
	ridgectl enable 03:00.0 >said 2>&1 || status=$?
	grep 'in use by .*bond0' said
	((status == 4))
}

enable_takes_all() {
	systemctl stop opensm.service
	keeping_the_network ridgectl enable --force
	on_ridge
	providers_are $provider
}

ridge_works() {
	start_opensm
	ridgectl status
	perftest_passes
	ridgectl selftest --port 1 --report report.txt
	[[ $(grep -c "^==== Traffic: .* on ib_ridge and the $provider provider" report.txt) == 3 ]]
	grep -q QUERY_FW report.txt
	grep -q RST2INIT_QP report.txt
	[[ $(stat -c %a report.txt) == 600 ]]
}

# A real upgrade through dpkg, to a libibverbs1 that is the installed one under the next release's names.
install_libibverbs_as() {
	local folder=/tmp/libibverbs-$1/usr/lib/x86_64-linux-gnu
	mkdir -p "$folder" "/tmp/libibverbs-$1/DEBIAN"
	cp -L /usr/lib/x86_64-linux-gnu/libibverbs.so.1 "$folder/libibverbs.so.1.14.${1%-*}"
	ln -s "libibverbs.so.1.14.${1%-*}" "$folder/libibverbs.so.1"
	dpkg --status libibverbs1 | sed "/^Status:/d; s/^Version:.*/Version: $1/" >"/tmp/libibverbs-$1/DEBIAN/control"
	dpkg-deb -Znone --build "/tmp/libibverbs-$1"
	dpkg --install "/tmp/libibverbs-$1.deb"
}

an_upgrade_of_rdma_core_brings_the_stock_provider() {
	local version
	version=$(dpkg-query -Wf '${Version}' libibverbs1)
	install_libibverbs_as "${version%%.*}.99-1"
	sha256sum --check --quiet /root/before.sha256
	providers_are stock
	if [[ $provider == ridge ]]; then
		ridgectl status >status.txt
		grep "but this machine has ${version%%.*}.99" status.txt
		RDMAV_DRIVERS=$(echo /usr/lib/ridge/rdma-core-*)/libridge providers_are stock
	fi
	install_libibverbs_as "$version"
	providers_are $provider
}

retype_the_list() { printf '\xef\xbb\xbf# mine\r\n01:00.0\r\n\r\n0000:02:00.0 # old\r\n03:00.0' >/etc/ridge/cards; }

ridge_has_all_after_a_reboot() {
	systemctl is-active ridge.service
	on_ridge
	providers_are $provider
}

lose_the_module() { mv /lib/modules/*/updates/dkms/ib_ridge.ko* /root; }
restore_the_module() { mv /root/ib_ridge.ko* /lib/modules/*/updates/dkms; }

the_cards_fell_back() {
	on_stock
	providers_are stock
	each_card_has '"fell-back"'
}

# It strikes only if Ridge has the host's link.
plant_a_panic() {
	cat >/etc/systemd/system/panic.service <<-END
		[Unit]
		After=network.target
		Before=multi-user.target
		ConditionPathExists=/sys/bus/pci/drivers/ib_ridge/0000:03:00.0
		[Service]
		Type=oneshot
		ExecStart=sh -c 'echo c >/proc/sysrq-trigger'
	END
}

status_names_the_unfinished_boot() { ridgectl status --json | grep 'did not finish'; }

the_kernel_switch_holds() {
	on_stock
	each_card_has '"switched-off"'
}

disable_returns_all() {
	keeping_the_network ridgectl disable --once --force
	on_stock
	providers_are stock
}

removal_keeps_the_list() {
	apt remove --yes 'ridge*'
	on_stock
	sha256sum --check --quiet /root/before.sha256
	grep 01:00.0 /etc/ridge/cards
	grep '# mine' /etc/ridge/cards
}

purge_leaves_nothing() {
	apt purge --yes 'ridge*'
	on_stock
	sha256sum --check --quiet /root/before.sha256
	find /etc /usr /var/lib /run -iname '*ridge*' ! -iname '*bridge*' ! -name ridge-lab ! -path '/run/systemd/*' >left
	cat left
	[[ ! -s left ]]
}
