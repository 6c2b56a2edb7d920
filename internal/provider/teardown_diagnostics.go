package provider

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/gate"
	"terraform-provider-preflight/internal/report"
	"terraform-provider-preflight/internal/teardown"
)

// listedEntries is how many of each part of a list a diagnostic has.
const listedEntries = 30

const howToForget = "To forget the resource and touch nothing, run terraform state rm on it, or give it a removed block with " +
	"destroy = false. If its block was only renamed, add a moved block."

func howToAllow(name string) string {
	return fmt.Sprintf(
		"To have these deleted, allow it for one run, or put the name in the provider's allow_teardown:\n  %s=%s terraform destroy",
		teardown.AllowVariable, report.Printable(wording.ShellQuote(name)))
}

// warnOfPermission is for a plan that keeps the resource.
func (r *teardownResource) warnOfPermission(m teardownModel, diags *diag.Diagnostics) {
	name := m.Name.ValueString()
	if r.unknown() || (!r.permission.allows(name) && !r.permission.allowsVolumes(name)) {
		return
	}
	diags.AddWarning(fmt.Sprintf("A permission to tear down %s is set", report.Printable(name)),
		fmt.Sprintf("With it, removing, renaming or replacing this resource could take the cluster out of service. Set allow_teardown and "+
			"delete_volumes, or %s and %s, only for the run that destroys the cluster.", teardown.AllowVariable, teardown.VolumesVariable))
}

// warnOfDestroy lists, in the plan, what would go and what would stay.
func (r *teardownResource) warnOfDestroy(ctx context.Context, m teardownModel, diags *diag.Diagnostics) {
	if r.unknown() || diags.HasError() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	name := m.Name.ValueString()
	list, err := teardown.Look(ctx, r.targetOf(m), r.scopeOf(m))
	text := list.Text(listedEntries)
	switch {
	case err != nil:
		diags.AddWarning("Could not list what the teardown would do", formatError(err))
	case list.Gone:
		warnOfWhatStays(list, nil, diags)
	case text == "":
	case len(list.Delete) == 0:
		diags.AddWarning(fmt.Sprintf("The teardown of %s has nothing to delete", report.Printable(name)), text)
	case r.permission.allows(name):
		diags.AddWarning(fmt.Sprintf("The teardown of %s is allowed, and takes the cluster out of service", report.Printable(name)), text)
	default:
		diags.AddWarning(fmt.Sprintf("The teardown of %s is not allowed, and fails if load balancers or nodes remain",
			report.Printable(name)),
			strings.Join([]string{text, howToAllow(name), howToForget}, "\n\n"))
	}
}

func reportTeardown(outcome teardown.Outcome, name string, diags *diag.Diagnostics) {
	switch {
	case outcome.Ending == gate.Opened:
		warnOfWhatStays(outcome.List, outcome.Unread, diags)
	case outcome.Unread != nil && outcome.Ending != gate.Interrupted:
		diags.AddError("The teardown cannot see what remains", formatError(outcome.Unread)+"\n\n"+outcome.Why()+"\n"+howToForget)
	case outcome.NeedsPermission:
		diags.AddError(fmt.Sprintf("The teardown of %s is not allowed, and load balancers or nodes would leak", report.Printable(name)),
			strings.Join([]string{
				"Nothing was written.", outcome.Text(listedEntries), howToAllow(name),
				"To leave one of them, name it in keep, and apply that first. " + howToForget, outcome.Why(),
			}, "\n\n"))
	default:
		for _, problem := range outcome.Problems(listedEntries, "The next destroy goes on from here. "+howToForget) {
			diags.AddError(problem.Title, problem.Detail)
		}
	}
}

// warnOfWhatStays takes the error that came with the list.
func warnOfWhatStays(list teardown.List, err error, diags *diag.Diagnostics) {
	text := list.Text(listedEntries)
	switch {
	case err != nil:
		diags.AddWarning("The cluster is gone, and what it has left in AWS could not be read", formatError(err))
	case list.Gone:
		diags.AddWarning("The cluster is gone, or another is in its place", report.Paragraphs("There is nothing to tear down.", text))
	case text != "":
		diags.AddWarning("The teardown leaves these in place", text)
	}
}
