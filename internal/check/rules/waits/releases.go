package waits

import (
	"fmt"
	"slices"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

var releaseRule = check.Rule{Name: "releases", Check: check.Workloads, AlsoWhen: check.Always, Run: checkReleases}

func checkReleases(p *check.Pass) {
	for _, ref := range slices.Compact(slices.SortedFunc(slices.Values(p.Releases), model.CompareRefs)) {
		checkRelease(p, ref)
	}
}

func checkRelease(p *check.Pass, ref model.Ref) {
	release := facts.ReleaseOf(p, ref)
	if !p.RequireAlways(check.Workloads, release.Source, "the objects of Helm release "+ref.Path()) {
		return
	}
	for _, object := range release.Unready {
		p.Report(unreadyInRelease(p, release, object))
	}
	for _, object := range release.Unjudged {
		p.NotProved(fmt.Sprintf("that %s of release %s is ready, since it shows nothing to wait for (%s).",
			model.Unqualified(object.Ref), ref.Path(), object.Verdict.Why[0]))
	}
	if len(release.MissingPermissions) > 0 {
		p.NotProved(fmt.Sprintf("that release %s has no further objects, since this identity may not %s.",
			ref.Path(), wording.List(release.MissingPermissions)))
	}
	switch {
	case !release.Exists():
		p.Report(missingRelease(p, ref, release.Others))
	case len(release.Unready) == 0:
		p.Prove(fmt.Sprintf("Helm release %s is ready, judged by %s.", ref.Path(), wording.Count(release.Ready, "object")))
	}
}

func unreadyInRelease(p *check.Pass, release facts.Release, object input.HelmObject) check.Finding {
	spec := object.Spec()
	f := unmetFinding(p, spec)
	f.Summary = fmt.Sprintf("%s of release %s is not ready", f.Object, object.Release.Path())
	f.Fold = check.Fold{Summary: fmt.Sprintf("Release %s is not ready", object.Release.Path()), Detail: spec.Kind, Objects: "objects"}
	leaveOut := fmt.Sprintf("add %s:%s to %s.", codes.ConditionNotMet, f.Object.Path(), p.Argument("ignore"))
	f.Remedy = "look at the object and at its controller. If it need not be ready, " + leaveOut

	verdict := object.Verdict
	if object.NoStatus && facts.IsReadAsObject(object.Ref) {
		verdict.Why = []string{"It has no status yet, so no controller has taken it up."}
		// Until the rest of the release is ready, the object's controller may be what is still starting.
		if !slices.ContainsFunc(release.Unready, func(other input.HelmObject) bool { return !other.NoStatus }) {
			f.NeedsAction = true
			f.Remedy = "install or repair the controller of that kind. If none is meant to write its status, " + leaveOut
		}
	}
	explainUnmet(p, spec, verdict, []model.Ref{object.Ref}, f)
	return *f
}

func missingRelease(p *check.Pass, ref model.Ref, others []model.Ref) check.Finding {
	correctIt := "correct " + p.Either("the release block.", "--release.")
	f := check.Finding{
		Code:      codes.ConditionNotMet,
		Severity:  check.Error,
		Object:    ref,
		Requested: true,
		NotACause: true,
		Summary:   fmt.Sprintf("Helm release %s has no object yet", ref.Path()),
		Evidence:  []string{"No object has Helm's annotations for it. Secrets are not read, and hooks and a chart's crds/ have none."},
		Remedy:    "install the release, or " + correctIt,
	}
	for _, other := range others {
		sameName := other.Name == ref.Name
		isAwaited := slices.Contains(p.Releases, other)
		if !isAwaited && (sameName || (other.Namespace == ref.Namespace && wording.IsMisspelling(ref.Name, other.Name))) {
			f.NeedsAction = true
			f.Remedy = fmt.Sprintf("the cluster has the release %s. If you mean that, %s", other.Path(), correctIt)
			break
		}
	}
	return f
}
