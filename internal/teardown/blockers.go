package teardown

import (
	"context"
	"fmt"
	"slices"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/collect"
	"terraform-provider-preflight/internal/gate"
	"terraform-provider-preflight/internal/leftovers"
	"terraform-provider-preflight/internal/model"
)

// maxDiagnosed bounds the objects of one diagnosis. Those that can go do so meanwhile, and make room for the rest.
const maxDiagnosed = 20

// blockers names what will not clear by itself, and sets r.blocked. A name changes when its cause makes progress.
func (r *run) blockers(ctx context.Context) []string {
	r.blocked = check.Result{}
	if r.unread != nil {
		return []string{"unread"}
	}
	var names []string
	if r.needsPermission() {
		names = append(names, "permission")
	}
	for _, f := range slices.Concat(r.diagnose(ctx), r.undone(), r.leftInAWS()) {
		if f.NeedsAction || len(f.Causes) > 0 {
			names = append(names, f.Summary)
		}
		r.addWithCauses(f)
	}
	return names
}

func (r *run) addWithCauses(f *check.Finding) {
	if !slices.Contains(r.blocked.Findings, f) {
		r.blocked.Findings = append(r.blocked.Findings, f)
		for _, cause := range f.Causes {
			r.addWithCauses(cause)
		}
	}
}

// diagnose returns the findings on the pending objects. Whatever else is wrong with the cluster no longer matters.
func (r *run) diagnose(ctx context.Context) []*check.Finding {
	selection := check.Selection{Checks: []check.Name{check.API}, SkipQueries: true, CommandLine: r.CommandLine}
	for _, s := range r.pending {
		deletion := model.AwaitedDeletionOf(s.Unstructured)
		deletion.Refusal = r.writer.refused[s.ref()]
		if deletion.Begun() && len(selection.Deletions) < maxDiagnosed {
			selection.Deletions = append(selection.Deletions, deletion)
		}
	}
	if len(selection.Deletions) == 0 {
		return nil
	}
	// After an error the next look tries again.
	result, _ := gate.Diagnose(ctx, collect.Dial(r.target.Connector, r.target.Target), selection)
	return slices.DeleteFunc(result.Findings, func(f *check.Finding) bool { return f.Code != codes.DeletionBlocked || !f.Requested })
}

func blockedDeletion(object model.Ref, summary, remedy string, evidence ...string) *check.Finding {
	return &check.Finding{
		Code: codes.DeletionBlocked, Check: check.Workloads, Severity: check.Error, NeedsAction: true,
		Object: object, Summary: summary, Evidence: evidence, Remedy: remedy,
	}
}

// undone reports the objects that something makes again, or changes back.
func (r *run) undone() []*check.Finding {
	var findings []*check.Finding
	for _, s := range r.pending {
		if !r.writer.exhausted(s) {
			continue
		}
		summary := fmt.Sprintf("%s is made again whenever it is deleted", s.ref())
		if s.action == patch {
			summary = fmt.Sprintf("%s is changed back whenever it is stopped", s.ref())
		}
		evidence := []string{fmt.Sprintf("That has happened %d times.", maxWrites)}
		if owner := model.ControllerOf(s); owner.Name != "" {
			evidence = append(evidence, fmt.Sprintf("It belongs to %s.", owner))
		}
		if managers := managersOf(s.object); len(managers) > 0 {
			evidence = append(evidence, fmt.Sprintf("It is written by %s.", wording.List(managers)))
		}
		remedy := fmt.Sprintf("stop or delete what writes it, or name it in %s.", r.keepArgument())
		findings = append(findings, blockedDeletion(s.ref(), summary, remedy, evidence...))
	}
	return findings
}

func managersOf(o object) []string {
	var managers []string
	for _, entry := range o.GetManagedFields() {
		if entry.Subresource == "" && entry.Manager != cluster.FieldManager {
			managers = append(managers, entry.Manager)
		}
	}
	return model.Distinct(managers)
}

func (r *run) keepArgument() string {
	return (&check.Selection{CommandLine: r.CommandLine}).Argument("keep")
}

// leftInAWS reports the things whose objects have gone. What AWS removes by itself is only waited for.
func (r *run) leftInAWS() []*check.Finding {
	stuck := slices.DeleteFunc(slices.Clone(r.held), func(thing leftovers.Leftover) bool { return thing.Command == "" })
	// A security group cannot go while the interfaces that AWS is releasing hold it.
	onlyGroups := !slices.ContainsFunc(stuck, func(thing leftovers.Leftover) bool {
		return thing.Kind != leftovers.SecurityGroup && thing.Kind != leftovers.GroupRule
	})
	releasing := slices.ContainsFunc(r.found.Leftovers, func(thing leftovers.Leftover) bool { return thing.Command == "" })
	if len(stuck) == 0 || (onlyGroups && releasing) {
		return nil
	}
	var names []string
	for _, thing := range stuck {
		names = append(names, fmt.Sprintf("%s %s", thing.Kind, thing.ID))
	}
	return []*check.Finding{blockedDeletion(
		model.Ref{Kind: string(stuck[0].Kind), Name: stuck[0].ID},
		"AWS still has "+wording.List(names),
		fmt.Sprintf("run the commands in the list, in their order, or name what is to stay in %s.", r.keepArgument()),
		"No object in the cluster stands for that any more, so a controller has failed to clean up, or a finalizer was removed by hand.",
	)}
}
