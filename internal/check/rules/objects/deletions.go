package objects

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/deps"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/model"
)

// longestDeletionTime is how long a controller that runs and reports nothing is given. The cloud controller retries a
// load balancer's security group for ten minutes.
const longestDeletionTime = 20 * time.Minute

var deletionRule = check.Rule{
	Name:     "deletions",
	Check:    check.Workloads,
	AlsoWhen: check.Always,
	Subjects: blockedDeletions,
	RunOn:    checkDeletion,
	Codes: []check.Entry{{
		Code:      codes.DeletionBlocked,
		Aspect:    deps.Status,
		Promotion: check.UnlessEffectCovered,
		Meaning: "A namespace or another object is still there five minutes after it was deleted, or while a [teardown](teardown.md) or " +
			"a `wait_for` block with `absent` waits for it to go.",
		Decided: "From its finalizers, and from a namespace's conditions. It names the finalizers' controllers, and looks for those in " +
			"all namespaces. It is an error for a namespace that `namespaces` names in full, and otherwise a warning unless it explains " +
			"an error. It needs action when the controller is missing or warns, and otherwise after 20 minutes. An awaited deletion is " +
			"also followed to a webhook that refuses it, a volume's driver, and the budgets and pods that hold a node.",
		Fix: "Let the controller run until it has removed its finalizer. Removing one by hand leaves behind what it stood for.",
	}},
}

// blockedDeletions leaves out an object that the finding on its namespace names.
func blockedDeletions(p *check.Pass) []model.Ref {
	refs := slices.Concat(facts.DeletedNamespacesInScope(p), facts.RecurringInScope(p), check.Reached(p, deps.Status))
	for _, deletion := range p.Deletions {
		refs = append(refs, deletion.Ref)
	}
	refs = slices.DeleteFunc(refs, func(ref model.Ref) bool { return facts.BlockedDeletionOf(p, ref) == nil })
	return slices.DeleteFunc(slices.Clone(refs), func(ref model.Ref) bool {
		inBlockedNamespace := slices.Contains(refs, model.Ref{Kind: "Namespace", Name: ref.Namespace})
		return inBlockedNamespace && !facts.IsWaitedFor(p, ref)
	})
}

func checkDeletion(p *check.Pass, ref model.Ref) {
	blocked := facts.BlockedDeletionOf(p, ref)
	if blocked == nil {
		return
	}
	counts := slices.Contains(facts.DeletedNamespacesInScope(p), ref) || slices.Contains(facts.RecurringInScope(p), ref)
	ofTeardown := len(p.Deletions) > 0 && blocked.Awaited != nil
	if !counts && !ofTeardown {
		p.Supporting()
	}
	f := check.Finding{
		Code:      codes.DeletionBlocked,
		Severity:  check.ErrorIf(ofTeardown || (ref.Kind == "Namespace" && slices.Contains(p.Namespaces, ref.Name))),
		Object:    ref,
		Requested: ofTeardown,
		Summary:   fmt.Sprintf("%s has been deleted and does not go away", model.Unqualified(ref)),
		WaitsOn:   deps.On(ref, deps.Finalization),
	}
	if !blocked.Since.IsZero() {
		f.Evidence = append(f.Evidence, fmt.Sprintf("It was deleted at %s.", blocked.Since.Format(time.RFC3339)))
	}

	var messages []string
	for _, c := range blocked.Conditions {
		// The lines on the finalizers say the same, and name the objects.
		restated := c.Type == string(corev1.NamespaceFinalizersRemaining) ||
			(c.Type == string(corev1.NamespaceContentRemaining) && len(blocked.Held) > 0)
		if !restated {
			f.Evidence = append(f.Evidence, wording.Condition(c))
			messages = append(messages, c.Message)
		}
	}
	const shownFinalizers = 3
	finalizers := missingControllersFirst(p, blocked.Finalizers)
	for _, finalizer := range finalizers[:min(len(finalizers), shownFinalizers)] {
		f.Evidence = append(f.Evidence, finalizerEvidence(p, blocked, finalizer))
	}
	warnings := warningsOnHeld(p, blocked)
	f.Evidence = append(f.Evidence, wording.Warnings(warnings, nil)...)
	for _, e := range warnings {
		messages = append(messages, e.Message)
	}

	controllerMissing := len(finalizers) > 0 && facts.ControllerOfFinalizer(p, finalizers[0]).Missing
	f.NeedsAction = controllerMissing || len(warnings) > 0 || (!blocked.Since.IsZero() && p.Older(blocked.Since, longestDeletionTime))
	f.Remedy = deletionRemedy(p, blocked, finalizers, len(warnings) > 0)
	if !controllerMissing {
		f.Remedy = cmp.Or(wording.AdviceOnObject(p, messages...).Remedy, f.Remedy)
	}
	f.WaitsOn = append(f.WaitsOn, failedWebhooks(messages...)...)
	if blocked.Awaited != nil {
		explainAwaited(p, *blocked.Awaited, &f)
	}
	if blocked.Awaited != nil && len(warnings) == 0 {
		f.Fold = check.Fold{Summary: "A deletion does not finish", Detail: ref.Kind + f.Remedy, Objects: "objects"}
	}
	p.Report(f)
}

func missingControllersFirst(p *check.Pass, finalizers []string) []string {
	var missing, others []string
	for _, finalizer := range finalizers {
		if facts.ControllerOfFinalizer(p, finalizer).Missing {
			missing = append(missing, finalizer)
		} else {
			others = append(others, finalizer)
		}
	}
	return append(missing, others...)
}

func warningsOnHeld(p *check.Pass, blocked *facts.BlockedDeletion) []*corev1.Event {
	var warnings []*corev1.Event
	for _, object := range blocked.Held {
		warnings = append(warnings, facts.ObjectWarnings(p, object.Ref, object.UID)...)
	}
	// A warning from before the deletion is about something else. Karpenter gives the others in any drain.
	warnings = slices.DeleteFunc(warnings, func(e *corev1.Event) bool {
		return model.LastSeen(e).Before(blocked.Since) || e.Reason == "FailedDraining" || e.Reason == "TerminationGracePeriodExpiring"
	})
	slices.SortFunc(warnings, facts.LatestFirst)
	return warnings
}

func finalizerEvidence(p *check.Pass, blocked *facts.BlockedDeletion, finalizer string) string {
	var held []model.Ref
	for _, object := range blocked.Held {
		if slices.Contains(object.Finalizers, finalizer) {
			held = append(held, object.Ref)
		}
	}
	line := fmt.Sprintf("The finalizer %s remains", finalizer)
	if len(held) > 0 {
		line += " on " + wording.Objects(held)
	}
	controller := facts.ControllerOfFinalizer(p, finalizer)
	if controller.Controller == "" {
		return line + "."
	}
	line += fmt.Sprintf(". It is removed by %s once %s.", controller.Controller, controller.Awaits)
	switch {
	case controller.Missing && len(controller.Stopped) > 0:
		line += fmt.Sprintf(" %s is scaled to zero.", controller.Stopped[0])
	case controller.Missing:
		line += " No workload of that controller was found."
	}
	return line
}

func deletionRemedy(p *check.Pass, blocked *facts.BlockedDeletion, finalizers []string, hasWarnings bool) string {
	const byHand = " Removing the finalizer by hand skips that cleanup."
	switch {
	case len(finalizers) == 0 && blocked.Ref.Kind != "Namespace":
		return "no finalizer holds it, so its grace period or its controller does: " + wording.Kubectl("describe", blocked.Ref)
	case len(finalizers) == 0 && len(blocked.Conditions) == 0:
		return "the namespace controller has reported nothing: see that kube-controller-manager runs."
	case len(finalizers) == 0:
		return "address what its conditions say. The namespace controller tries again by itself."
	}
	controller := facts.ControllerOfFinalizer(p, finalizers[0])
	switch {
	case controller.Missing && len(controller.Stopped) > 0:
		return fmt.Sprintf("scale %s up again, and keep it until it has cleaned up.", controller.Stopped[0]) + byHand
	case controller.Missing:
		return fmt.Sprintf("install %s again, and keep it until it has cleaned up.", controller.Controller) + byHand
	case hasWarnings && len(controller.Found) > 0:
		return "address what the warning says. The controller's log has more: " + wording.Kubectl("logs", controller.Found[0])
	case hasWarnings:
		return "address what the warning says." + byHand
	case len(controller.Found) > 0:
		return "the controller's log would tell what it waits for: " + wording.Kubectl("logs", controller.Found[0])
	case controller.Controller != "":
		return fmt.Sprintf("see to it that %s.", controller.Awaits) + byHand
	}
	return fmt.Sprintf("see that the controller behind %s runs, and keep it until it has cleaned up.", finalizers[0]) + byHand
}
