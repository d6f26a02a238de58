#!/bin/sh
# Without systemd-resolved, nothing else passes on what systemd-networkd learns.
set -euf

run=${BUNDLER_ROOT:-}/run # for tests
mkdir -p "$run/bundler"
if [ -f "$run/systemd/netif/state" ]; then
	while IFS='=' read -r key values; do
		case $key in
		DNS) for server in $values; do echo "nameserver $server"; done ;;
		DOMAINS) [ -z "$values" ] || printf 'search %s\n' "$values" ;;
		esac
	done <"$run/systemd/netif/state"
fi >"$run/bundler/resolv.new"
mv "$run/bundler/resolv.new" "$run/bundler/resolv.conf"
