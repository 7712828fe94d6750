#!/usr/bin/env bash
# Runs every fuzz target, or those whose name matches the first argument.
# FUZZTIME is for each: a time such as 30s, or a count such as 10000x.
# go test keeps a failing input under the package's testdata/fuzz: commit it with the fix.
set -euo pipefail
cd "$(dirname "$0")/.."

ran=0
failed=()
while IFS=: read -r file target; do
	target=${target#func }
	[[ $target =~ ${1:-} ]] || continue
	package=$(dirname "$file")
	echo "== $package $target"
	ran=$((ran + 1))
	go test "$package" -run '^$' -fuzz "^$target\$" -fuzztime "${FUZZTIME:-10s}" -fuzzminimizetime 200x \
		${FUZZWORKERS:+-parallel "$FUZZWORKERS"} </dev/null || failed+=("$package $target")
done < <(grep -rEo --include='*_test.go' '^func Fuzz\w+' . | sort)

if ((ran == 0)); then
	echo "no fuzz target matches '${1:-}'" >&2
	exit 2
fi
echo "$ran targets, ${#failed[@]} failed"
for failure in "${failed[@]}"; do
	echo "FAIL $failure"
done
((${#failed[@]} == 0))
