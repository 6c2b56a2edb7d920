package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/snapshot"
)

func checkOperators(p *pass) {
	if p.API.GroupVersions.State == snapshot.Forbidden {
		p.need(OpenShift, p.API.GroupVersions.Source, "")
	}
	if p.skipped[OpenShift] = !p.API.OpenShift(); !p.API.Serves("config.openshift.io") {
		return
	}
	p.need(OpenShift, p.ClusterOperators.All(), "ClusterOperators")
	p.need(OpenShift, p.ClusterVersions.All(), "ClusterVersions")

	// While a release rolls out, operators come and go for many minutes.
	settled := !slices.ContainsFunc(p.ClusterVersions.Items, func(v *snapshot.Resource) bool { return v.Condition("Progressing").True() })
	before := len(p.findings)
	for _, operator := range p.ClusterOperators.Items {
		p.operator(operator, settled && !operator.Condition("Progressing").True())
	}
	operatorsWell := len(p.findings) == before
	for _, version := range p.ClusterVersions.Items {
		f := Finding{
			Severity: Error, Object: snapshot.RefOf("ClusterVersion", version), about: p.releaseParts(),
			Remedy: "see what the release waits for: oc adm upgrade",
		}
		switch failing, available := version.Condition("Failing"), version.Condition("Available"); {
		case failing.True():
			f.Code, f.Summary, f.NeedsAction = OpenShiftVersionFailing, "The cluster version operator is failing", settled
			f.Evidence = []string{conditionText(failing)}
		case available.False() && operatorsWell:
			f.Code, f.Summary = OpenShiftOperatorUnavailable, "The installation has not finished"
			f.Evidence = []string{conditionText(version.Condition("Progressing"))}
		default:
			continue
		}
		p.report(f)
	}
}

// releaseParts returns what a release waits for: its operators, and whatever runs
// in its namespaces.
func (p *pass) releaseParts() []snapshot.Ref {
	parts := []snapshot.Ref{release}
	for _, ns := range p.Namespaces.Items {
		if strings.HasPrefix(ns.Name, "openshift-") {
			parts = append(parts, workOf(ns.Name))
		}
	}
	return parts
}

func conditionText(c snapshot.Condition) string { return says(cmp.Or(c.Reason, c.Type), c.Message) }

func (p *pass) operator(operator *snapshot.Resource, settled bool) {
	ref := snapshot.RefOf("ClusterOperator", operator)
	f := Finding{
		Severity: Error, Object: ref, NeedsAction: settled,
		Remedy:  "read its conditions and its pods' logs: oc describe " + word("clusteroperator/"+operator.Name),
		about:   []snapshot.Ref{workOf("openshift-" + operator.Name), workOf("openshift-" + operator.Name + "-operator")},
		affects: []snapshot.Ref{ref, release},
	}
	for _, related := range operator.Status.RelatedObjects {
		if related.Resource == "namespaces" {
			f.about = append(f.about, workOf(related.Name))
		}
	}
	switch operator.Name {
	case "dns":
		f.affects = append(f.affects, clusterDNS)
	case "operator-lifecycle-manager-packageserver":
		f.about = append(f.about, workOf("openshift-operator-lifecycle-manager"))
	}
	if available := operator.Condition("Available"); !available.True() {
		unavailable := f
		unavailable.Code, unavailable.Summary = OpenShiftOperatorUnavailable, fmt.Sprintf("The operator %s is not available", operator.Name)
		unavailable.Evidence = []string{cmp.Or(conditionText(available), "It has not reported yet.")}
		unavailable.NeedsAction = settled && available.False()
		p.report(unavailable)
	}
	if degraded := operator.Condition("Degraded"); degraded.True() {
		f.Code, f.Summary = OpenShiftOperatorDegraded, fmt.Sprintf("The operator %s is degraded", operator.Name)
		f.Evidence = []string{conditionText(degraded)}
		p.report(f)
	}
}
