#!/usr/bin/env bash
# Generates examples/permissions from the inputs, and the manual from the schemas,
# the rules, templates/ and examples/. "write" puts them in place, and "check" fails
# if what is there differs.
set -euo pipefail
cd "$(dirname "$0")/.."

mode=${1:-}
if [[ $mode != write && $mode != check ]]; then
	echo "usage: $0 write|check" >&2
	exit 2
fi
scripts/install-tools.sh terraform
terraform=${PREFLIGHT_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/terraform-provider-preflight}/terraform/bin/terraform

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp -R templates examples modules "$stage"
mkdir "$stage/bin" "$stage/schema" "$stage/output"
go run ./internal/docsgen permissions "$stage/examples/permissions"

provider=$stage/bin/terraform-provider-preflight
if [[ -n ${PREFLIGHT_BINARY:-} ]]; then
	cp "$PREFLIGHT_BINARY" "$provider"
else
	scripts/build.sh "$(scripts/version.sh)" "$provider"
fi
ln -s "$provider" "$stage/preflight"

# tfplugindocs looks the schema up under this address.
cat >"$stage/terraformrc" <<RC
provider_installation {
  dev_overrides { "hashicorp/preflight" = "$stage/bin" }
}
RC
echo 'provider "preflight" {}' >"$stage/schema/main.tf"
CHECKPOINT_DISABLE=1 TF_CLI_CONFIG_FILE=$stage/terraformrc "$terraform" -chdir="$stage/schema" providers schema -json >"$stage/schema.json"

# The guides quote the program's own output.
for command in plan diagnose wait repair teardown timeline snapshot; do
	"$stage/preflight" "$command" --help >"$stage/output/$command-help.txt"
done
events=examples/data-sources/preflight_timeline/events.json
"$stage/preflight" timeline --from "$events" >"$stage/output/timeline.txt"

tfplugindocs() {
	go -C tools tool tfplugindocs "$@" --provider-dir "$stage" --provider-name preflight --providers-schema "$stage/schema.json" >"$stage/log" 2>&1 || {
		cat "$stage/log" >&2
		return 1
	}
}
tfplugindocs generate
go run ./internal/docsgen findings >>"$stage/docs/guides/findings.md"
tfplugindocs validate
"$stage/preflight" timeline --from "$events" --output svg >"$stage/docs/guides/timeline.svg"

if [[ $mode == write ]]; then
	rm -rf docs
	mv "$stage/docs" docs
	cp "$stage"/examples/permissions/* examples/permissions
elif ! diff -ru docs "$stage/docs" || ! diff -ru examples/permissions "$stage/examples/permissions"; then
	echo "docs/ and examples/permissions are generated, and are out of date. Edit their sources, and run make docs." >&2
	exit 1
fi
