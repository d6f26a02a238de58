#!/bin/sh
# Builds and verifies shipped profiles against the real upstream. `make upstream` runs this.
#
#   scripts/upstream.sh PROFILE...
#
# A relative path starts at the project's top directory. It goes on after a failure, and ends with a line for each profile.
set -eu
if [ $# = 0 ]; then
	echo 'usage: scripts/upstream.sh PROFILE...' >&2
	exit 2
fi
cd "$(dirname "$0")/.."
dir=dist/upstream
base=dist/base/debian-amd64.tar

# A lock or a cache from an earlier run would stand in for upstream.
rm -rf $dir
mkdir -p $dir
export BUNDLER_CACHE_DIR=$dir/cache COSIGN_PASSWORD=upstream
bin/bundler keygen --output-key-prefix $dir/test >/dev/null

# try PROFILE NAME FORMAT builds through a profile that extends it, so that the lock lands in $dir.
try() {
	case $1 in /*) parent=$1 ;; *) parent=../../$1 ;; esac
	printf 'extends: "%s"\n' "$parent" >"$dir/$2.yaml" &&
		bin/bundler build "$dir/$2.yaml" -o "$dir/$2" --key $dir/test.key --format "$3" &&
		bin/bundler verify "$dir/$2/oci" --key $dir/test.pub &&
		{ [ "$3" = oci ] || bin/bundler verify "$dir/$2/$2-amd64.$3" --key $dir/test.pub; }
}

status=0
for profile; do
	name=$(basename "$profile" .yaml) format=oci note=
	if [ "$name" = disk ]; then
		if [ -e $base ]; then format=raw; else note=' (the bundle only; for the disk, run make base first)'; fi
	fi
	printf '\n== %s\n' "$profile"
	verdict=ok
	try "$profile" "$name" $format || verdict=FAILED status=1
	printf '%-7s %s%s\n' $verdict "$profile" "$note" >>$dir/summary
done
echo
cat $dir/summary
exit $status
