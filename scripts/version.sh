#!/bin/sh
# Prints the version of this source tree, in one of the forms that docs/guides/getting-started.md lists.
set -eu
cd "$(dirname "$0")/.."

# git archive fills these in, as .gitattributes asks.
# shellcheck disable=SC2016
tag='$Format:%(describe:tags=true,match=v[0-9]*,abbrev=12)$' commit='$Format:%H$'
dirty=
# Without a .git here, git would describe whichever repository lies above.
if [ -e .git ] && head=$(git rev-parse --verify --quiet HEAD); then
	commit=$head
	tag=$(git describe --tags --match 'v[0-9]*' --abbrev=12 2>/dev/null) || tag=
	[ -z "$(git status --porcelain)" ] || dirty=-dirty
fi

case $tag:$commit in
v*) version=$tag ;;
*:[0-9a-f]*) version=$(printf 'devel-%.12s' "$commit") ;;
*) version=devel ;;
esac
# A tag may hold what a file name or a command must not.
printf '%s\n' "$version$dirty" | LC_ALL=C tr -c 'A-Za-z0-9.+\n-' -
