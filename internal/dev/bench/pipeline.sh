#!/bin/sh
# What people script today: pipeline.sh FILES IMAGES DIR
# FILES is a list as floor takes it, and IMAGES has one reference a line.
set -eu
mkdir -p "$3/files"
while read -r sum url; do
	file=$3/files/${url##*/}
	[ -f "$file" ] || curl -fsSL -o "$file" "$url"
	echo "$sum  $file" | sha256sum -c --quiet
done <"$1"
n=0
while read -r image; do
	skopeo --insecure-policy copy -q --src-tls-verify=false "docker://$image" "oci:$3/images:$((n += 1))"
done <"$2"
tar --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner -C "$3" -cf "$3/bundle.tar" files images
