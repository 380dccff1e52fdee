# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The steps of check_install.py, run as root in the guest. It has a ConnectX-3 and an InfiniHost III Lx.

cards=(/sys/bus/pci/devices/0000:0{1,2}:00.0)

run_steps() {
	local step status
	export DEBIAN_FRONTEND=noninteractive
	cd /share || exit
	udevadm settle --timeout=600
	systemctl start ridge-booted.service || true # it would race with this job
	for step; do
		(
			set -euxo pipefail
			"$step"
		) >"$step.log" 2>&1
		status=$?
		((status != 0)) || echo "$SECONDS" >"$step.passed"
	done
	journalctl --boot --no-pager >journal.log
}

eventually() {
	local deadline=$((SECONDS + 300))
	until "$@"; do
		((SECONDS < deadline))
		sleep 1
	done
}

drivers_are() { [[ ${cards[0]}/driver -ef /sys/bus/pci/drivers/$1 && ${cards[1]}/driver -ef /sys/bus/pci/drivers/$2 ]]; }
on_stock() { drivers_are mlx4_core ib_mthca && [[ ! -e /sys/module/ib_ridge ]]; }
providers_are() { [[ $(ridgectl status --json | grep -c "\"provider\": \"$1\"") == 2 ]]; }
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
	find /etc/libibverbs.d /etc/modprobe.d /etc/rdma /boot -type f -exec sha256sum {} + >/root/before.sha256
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

enable_takes_both() {
	systemctl stop opensm.service
	ridgectl enable
	drivers_are ib_ridge ib_ridge
	providers_are ridge
}

ridge_works() {
	start_opensm
	ridgectl status
	perftest_passes
	ridgectl selftest --port 1 --report report.txt
	[[ $(grep -c '^==== Traffic: .* on ib_ridge and the ridge provider' report.txt) == 2 ]]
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
	install_libibverbs_as 56.99-1
	sha256sum --check --quiet /root/before.sha256
	ridgectl status >status.txt
	grep 'but this machine has 56.99' status.txt
	RDMAV_DRIVERS=$(echo /usr/lib/ridge/rdma-core-*)/libridge providers_are stock
	install_libibverbs_as "$version"
	providers_are ridge
}

ridge_has_both_after_a_reboot() {
	systemctl is-active ridge.service
	drivers_are ib_ridge ib_ridge
	providers_are ridge
}

lose_the_module() { mv /lib/modules/*/updates/dkms/ib_ridge.ko* /root; }
restore_the_module() { mv /root/ib_ridge.ko* /lib/modules/*/updates/dkms; }

the_cards_fell_back() {
	on_stock
	providers_are stock
	[[ $(ridgectl status --json | grep -c '"fell-back"') == 2 ]]
}

status_names_the_unfinished_boot() { ridgectl status --json | grep 'did not finish'; }

the_kernel_switch_holds() {
	on_stock
	[[ $(ridgectl status --json | grep -c '"switched-off"') == 2 ]]
}

disable_returns_both() {
	ridgectl disable --once
	on_stock
	providers_are stock
}

removal_keeps_the_list() {
	apt remove --yes 'ridge*'
	on_stock
	sha256sum --check --quiet /root/before.sha256
	grep 0000:01:00.0 /etc/ridge/cards
}

purge_leaves_nothing() {
	apt purge --yes 'ridge*'
	on_stock
	sha256sum --check --quiet /root/before.sha256
	find /etc /usr /var/lib /run -iname '*ridge*' ! -iname '*bridge*' ! -name ridge-lab ! -path '/run/systemd/*' >left
	cat left
	[[ ! -s left ]]
}
