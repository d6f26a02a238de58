#!/bin/sh
# Prepares this host for RKE2, one step a call. Every step is safe to run again.
# The exit status is 1 if any part of the step failed; the other parts still run.
# shellcheck disable=SC2317 # wait_for calls its test by name
set -u

root=${BUNDLER_ROOT:-} # for tests: a prefix for the files that this script itself names
PATH=$PATH:$root/usr/lib/systemd:$root/lib/systemd
route_wait=30
clock_wait=60
metric=50000 # above the 20000 that NetworkManager adds to a route with no internet behind it
dummy=bundler0
dummy_address=203.0.113.254
address_mark=$root/var/lib/bundler/had-address
status=0

fail() {
	echo "$*" >&2
	status=1
}

try() { "$@" || fail "failed: $*"; }

# wait_for SECONDS COMMAND
wait_for() {
	left=$1
	until "$2"; do
		[ "$left" -gt 0 ] || return 1
		left=$((left - 1))
		sleep 1
	done
}

# The settings are read, not sourced, so that none of them can run.
role='' clustered='' families='' address='' gateway='' mac=''
read_settings() {
	[ -f "$1" ] || return 0
	while IFS="= $(printf '\t\r')" read -r key value || [ -n "$key" ]; do
		case $key in
		role) role=$value ;;
		clustered) clustered=$value ;;
		families) families=$value ;;
		address) address=$value ;;
		gateway) gateway=$value ;;
		mac) mac=$value ;;
		esac
	done <"$1"
}

# find_program looks for a disk's own program, then for the copy that apply leaves, then for the user's.
find_program() {
	for program in "$root/usr/lib/bundler/bundler-node" "$root/usr/local/lib/bundler/bundler-node" "$root/usr/local/bin/bundler-node"; do
		[ ! -x "$program" ] || return 0
	done
	return 1
}

step_state() {
	# First, because it may bring the files that the rest reads.
	if find_program; then
		try "$program" activate --if-interrupted
	fi
	try systemd-tmpfiles --create "$root/etc/tmpfiles.d/bundler-rke2.conf"
	if [ -f "$root/etc/sysusers.d/rke2-etcd.conf" ]; then
		try systemd-sysusers "$root/etc/sysusers.d/rke2-etcd.conf"
	fi
}

# Only our own files: applying every sysctl again would undo what a running CNI has set.
step_kernel() {
	try systemd-modules-load "$root/etc/modules-load.d/bundler-rke2.conf"
	for file in "$root/etc/sysctl.d/60-rke2-cis.conf" "$root/etc/sysctl.d/90-bundler-rke2.conf"; do
		[ ! -f "$file" ] || try systemd-sysctl "$file"
	done
	case $families in *6*) forward_ipv6 ;; esac
}

# An interface that forwards ignores router advertisements unless accept_ra is 2.
# Only those that heed them now are changed: a pod must not become the host's router.
forward_ipv6() {
	conf=$root/proc/sys/net/ipv6/conf
	for link in "$conf"/*; do
		case ${link##*/} in all | default | lo) continue ;; esac
		if [ "$(cat "$link/accept_ra")$(cat "$link/forwarding")" = 10 ]; then
			echo 2 >"$link/accept_ra" || fail "${link##*/} will ignore router advertisements"
		fi
	done
	echo 1 >"$conf/all/forwarding" || fail "the cluster uses IPv6, which is off in this kernel"
}

step_network() {
	for unit in nm-cloud-setup.timer nm-cloud-setup.service; do
		if systemctl is-enabled --quiet "$unit" 2>/dev/null; then
			echo "disabling $unit, whose routing rules cut pods off"
			try systemctl disable --now --no-block "$unit"
		fi
	done
	if systemctl is-active --quiet NetworkManager.service; then
		try systemctl reload NetworkManager.service
	fi
}

has_route() { ip "$family" route show default | grep -q '^default'; }

# links [FAMILY [ADDRESS]] lists the machine's own interfaces that have an address.
links() {
	ip -o ${1:+"$1"} address show up scope global ${2:+to "$2"} | while read -r _ link _; do
		case $link in
		"$dummy" | cali* | cilium* | cni* | docker* | flannel* | kube-* | lxc* | nodelocaldns | podman* | tunl* | virbr* | vxlan*.calico | *.cali) ;;
		*) echo "$link" ;;
		esac
	done
}

node_link() {
	candidates=$(links "$family" "$address")
	for link in $candidates; do
		if [ -n "$mac" ] && ip -o link show dev "$link" | grep -qF "link/ether $mac"; then
			candidates=$link
		fi
	done
	echo "$candidates" | head -n 1
}

add_route() {
	ip "$family" route replace default "$@" metric "$metric" && echo "added a default route: $*"
}

# A server's etcd is tied to the address with which it last started, so that one decides.
had_address() {
	etcd_settings=$root/var/lib/rancher/rke2/server/db/etcd/config
	if [ -f "$etcd_settings" ]; then
		! grep -qF "$dummy_address" "$etcd_settings"
	else
		[ -f "$address_mark" ]
	fi
}

step_route() {
	case ${address:-$gateway} in
	*:*) family=-6 ;;
	?*) family=-4 ;;
	*) case $families in 6*) family=-6 ;; *) family=-4 ;; esac ;;
	esac
	wait_for "$route_wait" has_route
	routed=$?
	if [ ! -f "$address_mark" ] && [ -n "$(links)" ]; then
		{ mkdir -p "${address_mark%/*}" && echo yes >"$address_mark"; } || fail "cannot write $address_mark"
	fi
	[ "$routed" != 0 ] || return 0
	# With no address to go by, the kernel knows best which interface reaches the gateway.
	[ -z "$address" ] && [ -n "$gateway" ] && add_route via "$gateway" && return

	link=$(node_link)
	if [ -n "$link" ] && [ -n "$gateway" ]; then
		try add_route via "$gateway" dev "$link" onlink
	elif [ -n "$link" ] && [ "$family" = -6 ]; then
		# Kubernetes overlooks an IPv6 default route that has no next hop. Nobody answers at this one.
		try add_route via fe80::ffff:ffff dev "$link"
	elif [ -n "$link" ]; then
		try add_route dev "$link"
	elif [ -n "$address" ]; then
		fail "no default route, and no interface is up with this node's address $address; configure it, or correct cluster.nodes"
	elif [ "$family" = -6 ] || [ -n "$(links)" ]; then
		fail "no default route, and no interface has the IPv${family#-} address that the cluster needs; configure one"
	elif had_address; then
		fail "this machine has had an address and has none yet, so RKE2 waits for one; check its cable and DHCP, or give it a static address"
	else
		echo "this machine has no address, so it gets a dummy interface, which no other node can reach"
		ip link show dev "$dummy" >/dev/null 2>&1 || try ip link add "$dummy" type dummy
		try ip address replace "$dummy_address/31" dev "$dummy"
		try ip link set "$dummy" up
		try add_route via 203.0.113.255 dev "$dummy"
	fi
}

synchronised() { [ "$(timedatectl show --property=NTPSynchronized --value)" = yes ]; }

step_clock() {
	if systemctl is-active --quiet chronyd.service chrony.service systemd-timesyncd.service ntpd.service ntp.service ntpsec.service; then
		why="after $clock_wait seconds"
	else
		why="and no time service is running" clock_wait=0
	fi
	wait_for "$clock_wait" synchronised ||
		echo "the clock is not synchronised $why; RKE2 will date its certificates by $(date -u '+%Y-%m-%d %H:%M') UTC" >&2
}

step_start() {
	case $role in
	server) other=agent ;;
	agent) other=server ;;
	*)
		fail "the role is '$role', not server or agent; run bundler-node apply again"
		return
		;;
	esac
	if [ "$role$clustered" = serveryes ] && [ ! -f "$root/etc/bundler/node.conf" ]; then
		fail "this server has no place in the bundle's cluster yet, and would start one of its own; run bundler-node apply"
		return
	fi
	# An RPM install has only one of the units.
	if systemctl is-enabled --quiet "rke2-$other.service" 2>/dev/null || systemctl is-active --quiet "rke2-$other.service"; then
		try systemctl disable --now --no-block "rke2-$other.service"
	fi
	systemctl is-enabled --quiet "rke2-$role.service" || try systemctl enable "rke2-$role.service"
	try systemctl start --no-block "rke2-$role.service"
}

# miss_etcd is the part of bundler-node's check that a host can make with no such program.
miss_etcd() {
	seen=$root/etc/bundler/etcd-seen
	if [ -d "$root/var/lib/rancher/rke2/server/db/etcd/member/wal" ]; then
		[ -s "$seen" ] || { mkdir -p "${seen%/*}" && echo etcd/member/wal >"$seen"; }
	elif [ -s "$seen" ]; then
		fail "this server has had etcd data, and has lost it, so RKE2 is not started; put the data back, or remove $seen to start without"
	fi
}

step_admit() {
	if ! find_program; then
		miss_etcd
		return
	fi
	"$program" admit
	# 2 is how a program that is too old to know the command exits.
	case $? in 0 | 2) ;; *) status=1 ;; esac
}

step_keep() {
	find_program && exec "$program" keep
	echo "this node has no bundler-node, so nothing here mends a failed chart; install it as /usr/local/bin/bundler-node and apply the bundle" >&2
}

for file in /usr/local/lib/bundler/cluster.conf /usr/local/lib/bundler/role.conf /etc/bundler/node.conf; do
	read_settings "$root$file"
done
case ${1:-} in
state) step_state ;;
kernel) step_kernel ;;
network) step_network ;;
route) step_route ;;
clock) step_clock ;;
start) step_start ;;
admit) step_admit ;;
keep) step_keep ;;
*)
	echo "usage: prepare.sh state|kernel|network|route|clock|start|admit|keep" >&2
	exit 2
	;;
esac
exit "$status"
