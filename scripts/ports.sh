# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# PORTS: TCP ports of the host's loopback that lead to the guest. Nothing leads out of it.

# qemu/root/init gives the guest this address.
readonly GUEST_ADDRESS=10.0.2.15

# The guest's port for each of the host's
declare -A forwarded=()

# Prints the reason, and fails, if QEMU could not listen there.
can_listen() {
	perl -MIO::Socket::INET -e 'IO::Socket::INET->new(LocalAddr => "127.0.0.1", LocalPort => shift,
		ReuseAddr => 1, Listen => 1) or print($!), exit 1' "$1"
}

check_ports() {
	local pairs pair host guest reason
	read -r -d '' -a pairs <<<"${PORTS//[,$'\r']/ }" || true
	for pair in "${pairs[@]}"; do
		[[ $pair =~ ^([1-9][0-9]{0,4})(:([1-9][0-9]{0,4}))?(/tcp)?$ ]] ||
			die "PORTS must be TCP ports as HOST:GUEST, such as 8443:443, not '$pair'"
		host=${BASH_REMATCH[1]} guest=${BASH_REMATCH[3]:-${BASH_REMATCH[1]}}
		((host <= 65535 && guest <= 65535)) || die "PORTS: '$pair' has a port above 65535"
		[ -z "${forwarded[$host]:-}" ] || die "PORTS names the host's port $host twice"
		reason=$(can_listen "$host") || die "PORTS: cannot listen on 127.0.0.1:$host: $reason"
		forwarded[$host]=$guest
	done
}

# With `restrict`, QEMU passes only the connections that it forwards.
attach_network() {
	local host network=user,id=network,restrict=on,ipv6=off
	((${#forwarded[@]} > 0)) || return 0
	for host in "${!forwarded[@]}"; do
		network+=",hostfwd=tcp:127.0.0.1:$host-$GUEST_ADDRESS:${forwarded[$host]}"
	done
	flag network
	qemu+=(-netdev "$network" -device "virtio-net-pci,netdev=network,romfile=,$VIRTIO")
}
