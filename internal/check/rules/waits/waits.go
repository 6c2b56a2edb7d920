// Package waits checks the wait_for and release blocks.
package waits

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/deps"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/condition"
)

// Rules are this topic's.
var Rules = []check.Rule{waitRule, releaseRule}

var waitRule = check.Rule{
	Name:     "wait_for",
	Check:    check.Workloads,
	AlsoWhen: check.Always,
	Run:      checkWaitFor,
	Codes: []check.Entry{{
		Code: codes.ConditionNotMet,
		Meaning: "A `wait_for` block does not hold yet, a [Helm release](helm.md) has no object or one that is not ready, or " +
			"`namespaces` has a name that does not exist, or patterns that match nothing.",
		Decided: "By the block's condition or CEL expression, or else by the object's [signs of readiness](readiness.md). A kind, field " +
			"or namespace that does not exist means not yet. It needs action for an object that has failed or shows no sign, for an " +
			"expression that is past its cost limit, for a kind that another API version serves, and for a misspelling of a kind or " +
			"namespace that exists. A pattern that matches nothing beside another that matches is only a line under `Not proved:`, as " +
			"is one beside a name, unless it is such a misspelling. The cause is looked for in the unready objects, in what they own and " +
			"in their owners, in any namespace. With `absent`, it is looked for in what holds their deletion.",
		Fix: "Look at the object, or correct the block or the name.",
	}},
}

func checkWaitFor(p *check.Pass) {
	// Several blocks may be about one object, and then make one finding.
	unmet := map[model.Ref]*check.Finding{}
	for _, spec := range p.WaitFor {
		verdict := facts.WaitVerdict(p, spec)
		if !p.RequireAlways(check.Workloads, verdict.Source, "the "+spec.Kind+" objects of "+p.Argument("wait_for")) {
			continue
		}
		p.Output(verdict.Value.Values)
		// The objects of a misspelt kind are absent too.
		misspelt := spec.Absent && explainWrongKind(p, spec, &check.Finding{})
		if verdict.Value.Met && !misspelt {
			continue
		}
		ref := waitedRef(spec)
		if unmet[ref] == nil {
			unmet[ref] = unmetFinding(p, spec)
		}
		switch {
		case explainWrongKind(p, spec, unmet[ref]):
		case spec.Absent:
			explainPresent(p, verdict.Value, unmet[ref])
		default:
			explainUnmet(p, spec, verdict.Value, facts.UnreadyWaitedObjects(p, spec), unmet[ref])
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(unmet), model.CompareRefs) {
		p.Report(*unmet[ref])
	}
}

func waitedRef(spec condition.Spec) model.Ref {
	return model.Ref{Kind: spec.Kind, Namespace: spec.Namespace, Name: cmp.Or(spec.Name, spec.LabelSelector, "*")}
}

func correctTheBlock(p *check.Pass) string {
	return "correct " + p.Either("the wait_for block.", "--wait-for.")
}

func unmetFinding(p *check.Pass, spec condition.Spec) *check.Finding {
	ref := waitedRef(spec)
	state := cmp.Or(spec.Condition, "ready")
	if spec.Expression != "" {
		state = "meeting " + spec.Expression
	}
	if spec.Absent {
		state = "gone"
	}
	return &check.Finding{
		Code:      codes.ConditionNotMet,
		Severity:  check.Error,
		Object:    ref,
		Requested: true,
		NotACause: true,
		Summary:   fmt.Sprintf("%s is not %s", ref, state),
		Remedy:    "look at the object and at its controller, or " + correctTheBlock(p),
		WaitsOn:   deps.OnAPIGroup(schema.FromAPIVersionAndKind(spec.APIVersion, "").Group),
	}
}

func explainPresent(p *check.Pass, verdict condition.Verdict, f *check.Finding) {
	f.Evidence = append(f.Evidence, verdict.Why...)
	f.Remedy = "delete what remains, or what makes it, or " + correctTheBlock(p)
	for _, remaining := range verdict.Remaining {
		if remaining.Begun() {
			f.WaitsOn = append(f.WaitsOn, deps.On(remaining.Ref, deps.Status)...)
		}
	}
}

func explainUnmet(p *check.Pass, spec condition.Spec, verdict condition.Verdict, unready []model.Ref, f *check.Finding) {
	kind := facts.WaitedKind(p, spec)
	said := slices.Clone(verdict.Why)
	for _, object := range verdict.Unready[:min(len(verdict.Unready), condition.MaxQuoted)] {
		meta := &metav1.ObjectMeta{Namespace: object.Namespace, Name: object.Name, UID: object.UID}
		said = append(said, wording.Events(p, kind.Kind, meta)...)
	}
	f.Evidence = append(f.Evidence, said...)
	f.WaitsOn = append(f.WaitsOn, awaitedBy(p, spec, unready, len(verdict.Unready) > 0)...)

	// Kinds that have rules of their own get their advice from those.
	var advice wording.Advice
	if input.ReadAsObject(kind) {
		advice = wording.AdviceOnObject(p, said...)
		f.WaitsOn = append(f.WaitsOn, advice.WaitsOn...)
	}
	f.NeedsAction = f.NeedsAction || verdict.TooCostly || verdict.Final || verdict.NoSign
	switch {
	case verdict.TooCostly:
		f.Remedy = "make the expression cheaper, or select fewer objects."
	case verdict.Final && spec.APIVersion == "batch/v1":
		f.Remedy = "a Job that has failed gets no more tries: read its log, address the cause, and create it again."
	case verdict.Final:
		f.Remedy = fmt.Sprintf("%s If its controller is known to get past that, raise %s.",
			cmp.Or(advice.Remedy, "address the failure that its status reports."), p.Argument("fail_after"))
	case verdict.NoSign:
		f.Remedy = fmt.Sprintf("say what ready means, with condition or expression in %s. The expression true asks only that it exists.",
			p.Either("the wait_for block", "--wait-for"))
	case advice.Remedy != "":
		f.Remedy = advice.Remedy
	}
}

// awaitedBy returns a block's unready objects with their owners, and the workloads that should make the pods that it selects.
func awaitedBy(p *check.Pass, spec condition.Spec, unready []model.Ref, exists bool) []check.Dependency {
	dependencies := deps.OnEach(facts.MakersOfWaitedPods(p, spec), check.Whole)
	for _, ref := range unready {
		switch {
		case !facts.IsReadAsObject(ref):
			dependencies = append(dependencies, deps.OnObject(p, ref)...)
		case exists:
			dependencies = append(dependencies, deps.On(ref, deps.Status, deps.Owners)...)
		default:
			dependencies = append(dependencies, deps.On(model.Unqualified(ref), deps.Controller)...)
		}
	}
	return dependencies
}
