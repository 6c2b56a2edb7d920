package check

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/snapshot"
)

const (
	uidRangeAnnotation  = "openshift.io/sa.scc.uid-range"
	mcsAnnotation       = "openshift.io/sa.scc.mcs"
	policyControllerApp = "cluster-policy-controller"
)

// missingAllocations returns the annotations that SCC admission needs and the namespace lacks.
func missingAllocations(ns *corev1.Namespace) []string {
	return slices.DeleteFunc([]string{uidRangeAnnotation, mcsAnnotation}, func(key string) bool { return ns.Annotations[key] != "" })
}

func exemptFromSCC(ns *corev1.Namespace) bool {
	return slices.Contains([]string{"0", "1"}, ns.Labels["openshift.io/run-level"]) ||
		slices.Contains([]string{"default", "kube-system", "kube-public", "openshift", "openshift-infra", "openshift-node"}, ns.Name)
}

func unallocated(namespace string, evidence ...string) Finding {
	return Finding{
		Code: SCCNamespaceUnallocated, Object: snapshot.Ref{Kind: "Namespace", Name: namespace}, Evidence: evidence,
		Summary: fmt.Sprintf("Namespace %s has no UID range yet, so every pod in it is refused", namespace),
		Remedy: "wait for cluster-policy-controller to allocate it, and set retry_stalled = true so that controllers do not sleep on. " +
			"Do not write the annotation by hand: ranges must not overlap.",
	}
}

// checkAllocation judges OpenShift's handing of UID ranges to namespaces.
func checkAllocation(p *pass) {
	if !p.API.OpenShift() {
		return
	}
	p.need(Admission, p.Namespaces.All(), "Namespaces")
	// since is when the oldest namespace began to wait.
	var since time.Time
	for _, ns := range p.Namespaces.Items {
		missing := missingAllocations(ns)
		if len(missing) == 0 || !p.InScope(ns.Name) || exemptFromSCC(ns) || ns.DeletionTimestamp != nil {
			continue
		}
		f := p.report(unallocated(ns.Name))
		f.affects = append(f.affects, workOf(ns.Name))
		f.Evidence = append(f.Evidence, fmt.Sprintf("It lacks the annotation %s.", join(missing, " and ")))
		// Pods that were let in show that admission does not insist on it.
		if !slices.ContainsFunc(p.Pods.Items, func(pod *corev1.Pod) bool { return pod.Namespace == ns.Name }) {
			f.Severity = Error
		}
		if missing[0] == mcsAnnotation {
			f.NeedsAction = true
			f.Remedy = "the allocator skips a namespace that has a uid-range, so remove that one and it fills in all three: " +
				kubectl("annotate", f.Object) + " " + uidRangeAnnotation + "-"
			continue
		}
		f.about = append(f.about, allocation)
		if since.IsZero() || ns.CreationTimestamp.Time.Before(since) {
			since = ns.CreationTimestamp.Time
		}
	}
	down := p.policyController(since)
	p.allocatorAPI(down)
	p.allocatorAccess()
}

// policyController reports the controller if it is down, and returns what that affects.
func (p *pass) policyController(waitingSince time.Time) []snapshot.Ref {
	f := Finding{
		Code: OpenShiftPolicyControllerDown, Object: snapshot.Ref{Kind: "Container", Namespace: snapshot.PolicyControllerNamespace, Name: policyControllerApp},
		Summary: "cluster-policy-controller is not running, so no namespace gets a UID range",
		about:   []snapshot.Ref{allocation}, affects: []snapshot.Ref{allocation},
	}
	present := false
	for _, w := range p.Workloads {
		for _, pod := range w.AllPods() {
			i := slices.IndexFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == policyControllerApp })
			if pod.Namespace != snapshot.PolicyControllerNamespace || i < 0 {
				continue
			}
			status := pod.Status.ContainerStatuses[i]
			crash := p.lastCrash(status)
			if crash == nil && status.State.Running != nil {
				return nil
			}
			if present = true; crash != nil && !f.NeedsAction {
				f.NeedsAction = true
				f.Evidence = []string{fmt.Sprintf("In pod %s it keeps ending with exit code %d.", pod.Name, crash.ExitCode), says("Its last words", crash.Message)}
				f.Remedy = "read why it ends: " + kubectl("logs --previous -c "+policyControllerApp, snapshot.RefOf("Pod", pod))
			}
			if crash != nil {
				f.affects = append(f.affects, w.Ref)
			}
		}
	}
	if !f.NeedsAction {
		// During bootstrap, and on a hosted control plane, it runs where we cannot see it.
		working := slices.ContainsFunc(p.Namespaces.Items, func(ns *corev1.Namespace) bool {
			return ns.Annotations[uidRangeAnnotation] != "" && ns.CreationTimestamp.After(waitingSince)
		})
		if waitingSince.IsZero() || working || !present && !p.Pods.In(snapshot.PolicyControllerNamespace).OK() {
			return nil
		}
		f.Evidence = []string{fmt.Sprintf("No pod in %s runs it, and no namespace has been allocated since %s.", snapshot.PolicyControllerNamespace, waitingSince.UTC().Format(time.RFC3339))}
		f.Remedy = "wait if the cluster is still installing; otherwise: oc describe clusteroperator/kube-controller-manager"
	}
	return p.report(f).affects
}

func (p *pass) allocatorAPI(alsoAffects []snapshot.Ref) {
	versions := p.API.RangeAllocationVersions()
	if !p.API.GroupVersions.OK() || slices.ContainsFunc(versions, func(gv string) bool { return !p.API.Resources[gv].OK() || p.API.HasRangeAllocations(gv) }) {
		return
	}
	p.report(Finding{
		Code: OpenShiftAPIMissing, Object: snapshot.Ref{Kind: "API", Name: "rangeallocations.security.openshift.io"},
		Summary:  "The API server has no rangeallocations, which cluster-policy-controller needs",
		Evidence: []string{"Neither security.openshift.io nor security.internal.openshift.io serves them."},
		Remedy:   "wait for the API to be installed; if it lasts: oc describe clusteroperator/openshift-apiserver",
		about:    []snapshot.Ref{apiGroup("security.openshift.io")}, affects: append([]snapshot.Ref{allocation}, alsoAffects...),
	})
}

func (p *pass) allocatorAccess() {
	var lacks []string
	for _, access := range p.API.AllocatorNeeds() {
		if allowed := p.Allowed(access); p.wish(allowed.Source) && !allowed.Value {
			lacks = append(lacks, access.Permission())
		}
	}
	if len(lacks) > 0 {
		p.report(Finding{
			Code: PermissionMissing, Object: snapshot.Allocator, NeedsAction: true, check: OpenShift, affects: []snapshot.Ref{allocation},
			Summary:  fmt.Sprintf("%s lacks permissions to allocate namespaces", snapshot.Access{ServiceAccount: snapshot.Allocator}.User()),
			Evidence: []string{fmt.Sprintf("It may not %s.", join(lacks, ", "))},
			Remedy:   "restore the ClusterRole and the binding system:openshift:controller:" + snapshot.Allocator.Name + ".",
		})
	}
}
