#!/usr/bin/env bash
# Runs each fuzz target in turn, and lists at the end those that failed.
#
# FUZZ         an extended regular expression for "PACKAGE TARGET", such as "internal/format/rpm" or "FuzzParse$"; by default all
# FUZZTIME     how long each runs: 2m by default, or a count such as 1000x
# FUZZJOBS     how many run at once; by default 1
# FUZZWORKERS  how many processes each has; by default its share of the processors
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
	echo "fuzz.sh: $*" >&2
	exit 2
}

export GO=${GO:-go} FUZZTIME=${FUZZTIME:-2m}
jobs=${FUZZJOBS:-1}
[[ $jobs =~ ^[1-9][0-9]*$ ]] || fail "FUZZJOBS is $jobs: use a number from 1"
processors=$(getconf _NPROCESSORS_ONLN)
export workers=${FUZZWORKERS:-$((processors > jobs ? processors / jobs : 1))}
[[ $workers =~ ^[1-9][0-9]*$ ]] || fail "FUZZWORKERS is $workers: use a number from 1"

# Asking go test for the names would link every package's tests, also those that FUZZ leaves out.
targets() {
	local file
	"$GO" list -f '{{range .TestGoFiles}}{{println (print $.Dir "/" .)}}{{end}}{{range .XTestGoFiles}}{{println (print $.Dir "/" .)}}{{end}}' ./... |
		while IFS= read -r file; do
			file=${file#"$PWD"/}
			sed -n "s|^func \(Fuzz[A-Za-z0-9_]*\)(.*|${file%/*} \1|p" "$file"
		done
}

# Go sometimes reports the end of -fuzztime as a failure, with no input to show for it.
onlyTimeRanOut() {
	grep -qx '    context deadline exceeded' "$1" && ! grep -q 'Failing input' "$1"
}

run() {
	local log=$scratch/$1/$2 ran
	mkdir -p "${log%/*}"
	# Go spends up to a minute on shrinking each input that reaches new code, and fuzzes nothing meanwhile.
	if "$GO" test "./$1" -run '^$' -fuzz "^$2\$" -fuzztime "$FUZZTIME" -fuzzminimizetime 50x -parallel "$workers" >"$log" 2>&1 || onlyTimeRanOut "$log"; then
		ran=$(sed -n 's/^fuzz: \(elapsed: .*execs: [0-9]*\).*/\1/p' "$log" | tail -n 1)
		echo "ok    $1 $2  ${ran:-only its seeds ran; raise FUZZTIME}"
	else
		printf 'FAIL  %s %s\n%s\n' "$1" "$2" "$(grep -v '^fuzz: ' "$log")"
		echo "$1 $2" >>"$scratch/failed"
	fi
}
export -f run onlyTimeRanOut

all=$(targets)
chosen=$(grep -E -e "${FUZZ:-.}" <<<"$all") || fail "FUZZ is ${FUZZ:-}, which matches no target: give part of a package's path or of a target's name"
scratch=$(mktemp -d)
export scratch
trap 'rm -rf "$scratch"' EXIT

echo "$(grep -c . <<<"$chosen") targets, $FUZZTIME each, $jobs at once"
xargs -n 2 -P "$jobs" bash -c 'run "$@"' run <<<"$chosen"

if [[ -e $scratch/failed ]]; then
	printf '\nThese failed. Go keeps a failing input in the package, under testdata/fuzz, where make test runs it.\n'
	sort "$scratch/failed"
	exit 1
fi
