#!/bin/sh
# Updates a profile's lock, and proposes the result as a branch if the lock changed. Run it in a clean checkout.
#
#   update-lock.sh PROFILE [COMMAND...]
#
# COMMAND opens the change, and runs on the new branch after the push. A lock that has a branch is not proposed again.
set -eu

profile=${1:?usage: update-lock.sh PROFILE [COMMAND...]}
shift
lock=${profile%.*}.lock
name=$(basename "${profile%.*}")
# For a profile with sites, lock also writes the file of their revisions.
revisions=${profile%.*}.revisions
[ -e "$revisions" ] || revisions=
with_files() { git "$@" -- "$lock" ${revisions:+"$revisions"}; }

if ! with_files ls-files --error-unmatch >/dev/null || ! with_files diff --quiet HEAD; then
	echo "commit $lock ${revisions:+and $revisions }first" >&2
	exit 2
fi
start=$(git symbolic-ref --quiet --short HEAD || git rev-parse HEAD)
trap 'with_files checkout --quiet HEAD && git checkout --quiet "$start" --' EXIT

# A source that is unknown fails the job, but only after the lock has had its turn.
status=0
news=$(bundler outdated "$profile") || status=$?
changes=$(bundler lock "$profile" --update) || { status=$? && printf '%s\n' "$news" && exit "$status"; }
printf '%s\n\n%s\n' "$news" "$changes"
if git diff --quiet -- "$lock"; then
	exit "$status"
fi

branch=update-$(printf %s "$name" | tr -c 'A-Za-z0-9_-' -)-$(git hash-object "$lock" | cut -c 1-12)
proposed=$(git ls-remote --heads origin "$branch")
if [ -n "$proposed" ]; then
	echo "this lock is already proposed in $branch"
	exit "$status"
fi
git checkout --quiet -B "$branch"
printf 'Update the lock of %s\n\n%s\n\nBefore this update:\n\n%s\n' "$name" "$changes" "$news" | with_files commit --quiet --file -
git push --quiet --set-upstream origin "$branch"
if [ $# -gt 0 ] && ! "$@"; then
	# Without its branch, the next run proposes the lock again.
	git push --quiet --delete origin "$branch"
	exit 1
fi
exit "$status"
