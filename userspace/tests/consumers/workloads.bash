# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The guests' side of test_consumers.py. Guest 0 serves, and the working folder is shared.

# It is RoCE if the card has an Ethernet port.
LINK=${LAB_ETH:-ib0}
NETWORK=192.0.2
[[ $LINK == ib0 ]] || NETWORK=198.51.100
SERVER=$NETWORK.1
PORT=/sys/class/infiniband/mlx4_0/ports/1
DISK_BYTES=$((4 << 20))

on_server() { ((LAB_GUEST != 0)) || "$@"; }
on_client() { ((LAB_GUEST == 0)) || "$@"; }
checksum() { echo "checksum $1 $(md5sum)"; }
random_bytes() { head -c "$1" /dev/urandom; }

# Says how many bytes crossed the port during a command, and how many of those were the interface's.
measured() {
	local port_before link_before
	port_before=$(port_bytes) link_before=$(link_bytes)
	"$@"
	echo "traffic port $(($(port_bytes) - port_before)) interface $(($(link_bytes) - link_before))"
}
port_bytes() { echo $((4 * ($(<$PORT/counters/port_xmit_data) + $(<$PORT/counters/port_rcv_data)))); }
link_bytes() { echo $(($(<"/sys/class/net/$LINK/statistics/tx_bytes") + $(<"/sys/class/net/$LINK/statistics/rx_bytes"))); }

### IPoIB. Card N, from 1, has the interface cardN and the subnet 10.0.N.0/24.

ipoib_name_interfaces() {
	local card interface
	# All the interfaces share a broadcast group, and each must answer for its own address alone.
	echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore
	echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6
	mount -t tracefs tracefs /sys/kernel/tracing
	random_bytes "$2" >/tmp/payload
	for ((card = 1; card <= $1; card++)); do
		for interface in /sys/bus/pci/devices/0000:0"$card":00.0/net/*; do
			(($(<"$interface/dev_port") == 0)) || continue
			echo "link set ${interface##*/} down"
			echo "link set ${interface##*/} name card$card"
			echo "address add 10.0.$card.$((LAB_GUEST + 1))/24 dev card$card"
		done
	done >/tmp/commands
	ip -batch /tmp/commands
}

has_carrier() { (($(<"$1/carrier"))); }

ipoib_set_mode() {
	local interface
	for interface in /sys/class/net/card*; do
		ip link set "${interface##*/}" down
		echo "$1" >"$interface/mode"
		ip link set "${interface##*/}" mtu "$2" up
	done
	for interface in /sys/class/net/card*; do within 120 has_carrier "$interface"; done
}

# The ping may not be fragmented, and in connected mode is far larger than a datagram.
ipoib_transfer() {
	local server=10.0.$1.1 mtu headers=28
	mtu=$(<"/sys/class/net/card$1/mtu")
	lab-pair "timeout 120 busybox nc -l -p 7000 </dev/null | checksum received" \
		"ping -c 1 -w 60 -M do -s $((mtu - headers)) $server &&
		 timeout 120 cat /tmp/payload >/dev/tcp/$server/7000 && checksum sent </tmp/payload"
}

# Counts the packets that reach the stack with the card's word for their checksums.
ipoib_traced_transfer() {
	local tracing=/sys/kernel/tracing
	local event=$tracing/events/net/napi_gro_receive_entry
	: >$tracing/trace
	echo "name == \"card$1\" && ip_summed == 1" >$event/filter
	echo 1 >$event/enable
	ipoib_transfer "$1"
	echo 0 >$event/enable
	echo "vouched for $(grep -c ip_summed=1 $tracing/trace)"
}

### Storage. The server offers random data; the client reads it, and writes its own over it.

storage_prepare() {
	modprobe configfs
	mount -t configfs configfs /sys/kernel/config
	mkdir -p /srv/disks /etc/target
	mount -t tmpfs tmpfs /srv/disks
	tr -d : <$PORT/gids/0 >"gid.$LAB_GUEST"
}

offer() { random_bytes $DISK_BYTES | tee "/srv/disks/$1" | checksum offered; }
stored() { checksum stored <"/srv/disks/$1"; }

# Direct, or the page cache would answer. A small write travels inside its command, a large one by RDMA.
read_and_overwrite() {
	within 120 test -e "$1"
	dd if="$1" iflag=direct bs=1M status=none | checksum read
	random_bytes $DISK_BYTES | tee /tmp/new | checksum written
	dd if=/tmp/new of="$1" oflag=direct conv=nocreat,notrunc bs=4k count=16 status=none
	dd if=/tmp/new of="$1" oflag=direct conv=nocreat,notrunc,fsync bs=448k status=none \
		iflag=skip_bytes oflag=seek_bytes skip=64k seek=64k
}

nvme_serve() {
	offer nvme
	modprobe nvmet-rdma
	local subsystem=/sys/kernel/config/nvmet/subsystems/ridge port=/sys/kernel/config/nvmet/ports/1
	local namespace=$subsystem/namespaces/1
	mkdir $subsystem $namespace $port
	echo 1 >$subsystem/attr_allow_any_host
	echo -n /srv/disks/nvme >$namespace/device_path
	echo 1 >$namespace/buffered_io
	echo 1 >$namespace/enable
	echo rdma >$port/addr_trtype
	echo ipv4 >$port/addr_adrfam
	echo 0.0.0.0 >$port/addr_traddr # a listener on one address would go with its device
	echo 4420 >$port/addr_trsvcid
	ln -s $subsystem $port/subsystems/ridge
}

nvme_use() {
	modprobe nvme-rdma
	nvme connect --transport rdma --traddr $SERVER --trsvcid 4420 --nqn ridge --keep-alive-tmo 120
	echo "transport $(</sys/class/nvme/nvme0/transport)"
	read_and_overwrite /dev/nvme0n1
	nvme disconnect --nqn ridge
}

nfs_serve() {
	offer nfs
	modprobe -a nfsd rpcrdma
	mount -t nfsd nfsd /proc/fs/nfsd
	exportfs -o rw,fsid=0,no_root_squash,no_subtree_check,insecure $NETWORK.0/24:/srv/disks
	rpc.mountd --no-nfs-version 3
	# The first write would wait out the grace period.
	rpc.nfsd --grace-time 10 --no-nfs-version 3 --rdma=20049 2
	echo Y >/proc/fs/nfsd/v4_end_grace
}

nfs_use() {
	modprobe -a rpcrdma nfsv4
	mount -t nfs -o vers=4.2,proto=rdma,port=20049 $SERVER:/ /mnt
	sed -n 's|.* /mnt nfs4 .*,proto=\([a-z]*\).*|transport \1|p' /proc/mounts
	read_and_overwrite /mnt/nfs
	umount /mnt
}

IQN=iqn.2026-01.example.ridge:disk

iser_serve() {
	offer iser
	modprobe -a ib_isert iscsi_target_mod target_core_file
	local disk=/sys/kernel/config/target/core/fileio_1/disk group=/sys/kernel/config/target/iscsi/$IQN/tpgt_1 knob
	mkdir -p $disk $group/lun/lun_0 $group/np/$SERVER:3260
	echo "fd_dev_name=/srv/disks/iser,fd_dev_size=$DISK_BYTES" >$disk/control
	echo 1 >$disk/enable
	ln -s $disk $group/lun/lun_0/disk
	for knob in authentication=0 generate_node_acls=1 demo_mode_write_protect=0; do
		echo "${knob#*=}" >"$group/attrib/${knob%=*}"
	done
	echo 1 >$group/np/$SERVER:3260/iser
	echo 1 >$group/enable
}

# iscsiadm does nothing without its daemon and a name.
iser_use() {
	local node="iscsiadm --mode node --targetname $IQN --portal $SERVER:3260"
	modprobe -a ib_iser sd_mod
	mkdir -p /etc/iscsi /var/lib/iscsi /run/lock/iscsi
	mount -t tmpfs tmpfs /var/lib/iscsi
	echo InitiatorName=iqn.2026-01.example.ridge:client >/tmp/name
	iscsid --initiatorname /tmp/name --config /dev/null
	$node --interface iser --op new
	$node --op update --name 'node.conn[0].timeo.login_timeout' --value 120
	$node --login
	iscsiadm --mode session | sed 's/^iser.*/transport rdma/'
	read_and_overwrite /dev/sda
	$node --logout
}

has_recovered() { dmesg | sed -n '/stopping the card/,$p' | grep 'mlx4_0: .*firmware'; }

# The card crashes in the middle of the writing. Nothing is done here to bring a connection back.
write_through_a_crash() {
	local file writers=()
	random_bytes $DISK_BYTES | tee /tmp/new | checksum written
	for file; do
		while [[ ! -e /tmp/crashed ]]; do
			dd if=/tmp/new of="$file" oflag=direct conv=nocreat,notrunc,fsync bs=256k status=none
		done &
		writers+=($!)
	done
	nap 3
	lab-fault catastrophic
	touch /tmp/crashed
	within 120 has_recovered
	for file in "${writers[@]}"; do wait "$file"; done
	for file; do dd if="$file" iflag=direct bs=1M status=none | cmp - /tmp/new; done
	devlink health show pci/0000:01:00.0 reporter fw_fatal
}

survive_a_crash() {
	nvme connect --transport rdma --traddr $SERVER --trsvcid 4420 --nqn ridge --keep-alive-tmo 120
	mount -t nfs -o vers=4.2,proto=rdma,port=20049 $SERVER:/ /mnt
	within 120 test -e /dev/nvme0n1
	write_through_a_crash /dev/nvme0n1 /mnt/nfs
}

srp_serve() {
	offer srp
	modprobe -a ib_srpt target_core_file
	local client_gid
	client_gid=$(<gid.1)
	local disk=/sys/kernel/config/target/core/fileio_0/disk group
	group=/sys/kernel/config/target/srpt/0x$(<gid.0)/tpgt_1
	local client=$group/acls/0x0000000000000000${client_gid:16}
	mkdir -p $disk "$group/lun/lun_0" "$client/lun_0"
	echo "fd_dev_name=/srv/disks/srp,fd_dev_size=$DISK_BYTES" >$disk/control
	echo 1 >$disk/enable
	ln -s $disk "$group/lun/lun_0/disk"
	ln -s "$group/lun/lun_0" "$client/lun_0/disk"
	echo 1 >"$group/enable"
	sed 's/://g; s/^0x//' /sys/module/ib_srpt/parameters/srpt_service_guid >service-guid
}

# By GID and the InfiniBand connection manager, as srp_daemon would.
srp_use() {
	local guid
	guid=$(<service-guid)
	modprobe -a ib_srp sd_mod
	echo -n "id_ext=$guid,ioc_guid=$guid,service_id=$guid,dgid=$(<gid.0),pkey=ffff" \
		>/sys/class/infiniband_srp/srp-mlx4_0-1/add_target
	read_and_overwrite /dev/sda
	echo 1 >"$(echo /sys/class/srp_remote_ports/*)/delete"
}

### Middleware. Left to itself, each would choose TCP or shared memory, and pass.

# UCX looks for a packet's IP version where only later cards put it, and would drop RoCE v2 over IPv4.
export UCX_UD_VERBS_ETH_DGID_CHECK=n
export UCX_TLS=rc_verbs,ud_verbs UCX_NET_DEVICES=mlx4_0:1 UCX_RNDV_THRESH=16384 UCX_RNDV_SCHEME=get_zcopy
export FI_PROVIDER=verbs,ofi_rxm FI_UNIVERSE_SIZE=2

# mpi_job MPIRUN_OPTION...
mpi_job() {
	if ((LAB_GUEST == 0)); then
		timeout 300 mpirun --allow-run-as-root --bind-to none --host guest0,guest1 \
			--prtemca plm_ssh_agent "${BASH_SOURCE[0]%/*}/mpi-agent" "$@" "$(type -p ridge-mpi-exchange)"
	else
		within 300 test -e guest1.launch
		mv guest1.launch /tmp/launch
		sh /tmp/launch
	fi
}

# Without a terminal, Debian's ucx_perftest takes itself for a rank of an MPI job.
ucx_pair() {
	mountpoint -q /dev/pts || { mkdir -p /dev/pts && mount -t devpts devpts /dev/pts; }
	lab-pair "timeout 300 script -qec 'ucx_perftest $*' /dev/null" \
		"timeout 300 script -qec 'ucx_perftest $SERVER $*' /dev/null"
}
