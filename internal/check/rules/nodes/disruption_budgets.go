package nodes

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

var budgetRule = check.Rule{
	Name:     "disruption budgets",
	Check:    check.Nodes,
	AlsoWhen: facts.AwaitsDrain,
	Run:      checkBudgets,
	Codes: []check.Entry{{
		Code: codes.PDBBlocksDrain,
		Meaning: "A PodDisruptionBudget allows no eviction, so a node with one of its pods cannot be drained. A warning, but for " +
			"`upgrade_to`.",
		Decided: "From the status of the budgets of all namespaces, which are read for `upgrade_to`, while a node is cordoned, or " +
			"while its deletion is awaited.",
		Fix: "Add a replica, loosen the budget, or address the pods that are not ready.",
	}},
}

func checkBudgets(p *check.Pass) {
	upgrading := p.UpgradeTo != "" && model.Minor(p.UpgradeTo) >= model.Minor(facts.ServerVersion(p).Value)
	draining := facts.AwaitsDrain(p) ||
		slices.ContainsFunc(facts.Capacity(p).Nodes, func(n *corev1.Node) bool { return n.Spec.Unschedulable })
	servesBudgets := !facts.APIGroups(p).OK() || slices.Contains(facts.APIGroups(p).Value, "policy/v1")
	if !upgrading && (!draining || !servesBudgets) {
		return
	}
	budgets := check.List(p, input.DisruptionBudgets, "")
	if upgrading {
		p.RequireAlways(check.Nodes, budgets.Source, "PodDisruptionBudgets")
	}
	for _, budget := range budgets.Items() {
		status := budget.Status
		ref := model.RefOf("PodDisruptionBudget", budget)
		if status.DisruptionsAllowed > 0 || status.ExpectedPods == 0 {
			continue
		}
		f := check.Finding{
			Code:        codes.PDBBlocksDrain,
			Severity:    check.ErrorIf(upgrading),
			Object:      ref,
			NeedsAction: status.DesiredHealthy >= status.ExpectedPods,
			Summary:     ref.String() + " allows no eviction",
			Evidence: []string{fmt.Sprintf("It wants %d of its %s healthy, and has %d.", status.DesiredHealthy,
				wording.Count(int(status.ExpectedPods), "pod"),
				status.CurrentHealthy)},
			Remedy: "bring back its pods that are not ready.",
		}
		if f.NeedsAction {
			f.Remedy = "add a replica, or loosen the budget, for example to maxUnavailable: 1."
		}
		if len(p.Deletions) > 0 {
			f.Remedy = "no node will come for its pods, since the node pools are deleted. Delete the budget: " +
				wording.Kubectl("delete", ref)
		}
		p.Report(f)
	}
}
