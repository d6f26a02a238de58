#!/bin/sh
# Makes ext4.gz, the empty data filesystem. The file in use came from e2fsprogs 1.47.0.
#
# meta_bg lets the kernel grow it to any size. Every feature is known to EL9's kernel and
# e2fsprogs, and none needs a module of its own. The date is one that no clock is behind.
#
# The result is text: the size, the ranges that are free, and the blocks that are not zero.
set -eu
export LC_ALL=C
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
size=268435456

printf '[fs_types]\next4 = {\nblocksize = 4096\n}\n' >"$work/conf"
truncate -s $size "$work/image"
MKE2FS_CONFIG=$work/conf E2FSPROGS_FAKE_TIME=315532800 mke2fs -q -t ext4 -T ext4 \
	-I 256 -i 16384 -m 1 -J size=64 -e remount-ro -L bundler-data \
	-U 6f1d3c52-8b0e-4a77-9c41-d2e5a7b90c13 \
	-E hash_seed=b84e07a9-35c6-4f12-a0d8-71c9e2f6435b,root_owner=0:0,nodiscard,lazy_itable_init=0,lazy_journal_init=0 \
	-O none,has_journal,ext_attr,dir_index,filetype,meta_bg,extent,64bit,flex_bg,sparse_super \
	-O large_file,huge_file,dir_nlink,extra_isize,metadata_csum,metadata_csum_seed \
	"$work/image"

{
	echo "size $size"
	dumpe2fs "$work/image" 2>/dev/null | sed -n 's/^  Free blocks: //p' | tr ',' '\n' |
		awk -F- 'NF { print "free", $1 * 4096, ($NF - $1 + 1) * 4096 }'
	# od prints a star for blocks that repeat the one before.
	od -Ad -tx1 -w4096 "$work/image" | awk '
		$1 == "*" { next }
		{
			for (; hex != "" && at < $1 + 0; at += 4096) print "data", at, hex
			at = $1 + 0; $1 = ""; gsub(/ /, ""); sub(/(00)+$/, ""); hex = $0
		}'
} | gzip -9n >ext4.gz
