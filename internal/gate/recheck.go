package gate

import (
	"context"
	"slices"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/collect"
)

// DefaultRecheck are the checks that a gate repeats at a refresh, unless it names others.
var DefaultRecheck = []check.Name{check.API, check.DNS}

// Recheck runs those of a gate's checks that are among the names, once and with no write. It returns
// the root causes if the cluster is seen to be unhealthy, and none if that could not be told.
func Recheck(ctx context.Context, dial collect.Dialer, selection check.Selection, names []check.Name) []*check.Finding {
	names = slices.DeleteFunc(slices.Clone(names), func(name check.Name) bool { return !selection.Selects(name) })
	if len(names) == 0 {
		return nil
	}
	result, err := Diagnose(ctx, dial, narrow(selection, names))
	if err != nil || result.Status != check.Unhealthy {
		return nil
	}
	return result.RootCauses()
}

// narrow keeps only the arguments of the named checks. can_i and dry_run are always left out,
// because a plan may run under another identity than the apply.
func narrow(selection check.Selection, names []check.Name) check.Selection {
	narrowed := check.Selection{Checks: names, Namespaces: selection.Namespaces, Ignore: selection.Ignore, Strict: selection.Strict}
	if slices.Contains(names, check.DNS) {
		narrowed.Resolve = selection.Resolve
	}
	if slices.Contains(names, check.Nodes) {
		narrowed.MinNodes = selection.MinNodes
		narrowed.NodeSelector = selection.NodeSelector
		narrowed.UpgradeTo = selection.UpgradeTo
	}
	if slices.Contains(names, check.Workloads) {
		narrowed.WaitFor = selection.WaitFor
		narrowed.Releases = selection.Releases
	}
	return narrowed
}
