#!/usr/bin/env bash
# The last step of action.yml: runs PROGRAM as the inputs say, and publishes its report.
set -euo pipefail

die() {
	echo "$*" >&2
	exit 2
}

[[ $# -eq 1 ]] || die "usage: $0 PROGRAM"
arguments=("${INPUT_COMMAND:-}")
case ${INPUT_COMMAND:-} in
plan)
	[[ -n ${INPUT_PLAN:-} ]] || die "The command plan needs the input plan: the file that terraform show -json wrote."
	arguments+=("$INPUT_PLAN")
	;;
wait | diagnose) ;;
*) die "The input command must be plan, wait or diagnose." ;;
esac
while read -r line; do
	line=${line%$'\r'}
	[[ -z $line ]] || arguments+=("$line")
done <<<"${INPUT_ARGUMENTS:-}"

report=$(mktemp -d "$RUNNER_TEMP/preflight.XXXXXX")/report.md
code=0
"$1" "${arguments[@]}" --output markdown >"$report" || code=$?
tee -a "$GITHUB_STEP_SUMMARY" <"$report"

case $code in
0) status=healthy ;;
1) status=unhealthy ;;
*) status=unknown ;;
esac
printf 'status=%s\nreport=%s\n' "$status" "$report" >>"$GITHUB_OUTPUT"
exit "$code"
