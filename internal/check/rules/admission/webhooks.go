package admission

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/deps"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/refusal"
)

var webhookRule = check.Rule{
	Name:     "webhooks",
	Check:    check.Admission,
	AlsoWhen: func(p *check.Pass) bool { return hasDryRuns(p) || len(facts.AwaitedDeletions(p)) > 0 },
	Run:      checkWebhooks,
	Codes: []check.Entry{{
		Code:    codes.WebhookUnavailable,
		Meaning: "An admission webhook fails closed and cannot be called.",
		Decided: "From a Service that is gone or has no ready endpoints, a controller's refusal, a dry run that makes the API server " +
			"call it, or else a request through `services/proxy`. Its own denial is an answer. It blocks if its Service is in " +
			"`namespaces`, or if it sees a built-in kind in `default` or in `namespaces` that has not opted in by a label. Otherwise it " +
			"is a warning. A Fargate pod on port 10250 counts as unavailable, since its kubelet takes the calls.",
		Fix: "Bring up its backend, and let the control plane reach the pods' port: on EKS, in the node security group. " +
			"Repair the tunnel, if the error is that of Konnectivity or k3s. If it was uninstalled, delete its configuration.",
	}},
}

// checkWebhooks finds fail-closed webhooks without a backend, before any request has run into them.
func checkWebhooks(p *check.Pass) {
	var broken []brokenWebhook
	for _, hook := range facts.FailClosedWebhooks(p) {
		why := whyNoBackend(p, hook)
		if why != "" {
			f := webhookDown(p, hook)
			f.Evidence = []string{why}
			f.Severity = check.ErrorIf(blocksCluster(p, hook, false))
			broken = append(broken, brokenWebhook{hook, f})
		}
	}
	reportWebhooks(p, broken)
}

// whyNoBackend says why a webhook certainly cannot be called, or returns "".
func whyNoBackend(p *check.Pass, hook model.Webhook) string {
	ref := hook.Service
	if ref.Name == "" {
		return ""
	}
	services := check.List(p, input.Services, ref.Namespace)
	ready := facts.ReadyEndpoints(p, ref.Namespace, ref.Name)
	if !services.OK() {
		return ""
	}
	service := services.Get(ref.Name)
	if service == nil {
		return fmt.Sprintf("Its %s does not exist.", ref)
	}
	if service.Spec.Type != corev1.ServiceTypeExternalName && ready.OK() && ready.Value == 0 {
		return fmt.Sprintf("Its %s has no ready endpoints.", ref)
	}
	return ""
}

// blocksCluster reports whether a dead webhook is an error. called is set if its matchConditions have let a sample through.
func blocksCluster(p *check.Pass, hook model.Webhook, called bool) bool {
	if facts.IdleOnAutopilot(p, hook.Service.Namespace) {
		return false
	}
	if hook.Service.Name != "" && facts.InScope(p, hook.Service.Namespace) {
		return true
	}
	seesOrdinaryObjects := hook.OnBuiltInKind() && hook.SelectsObject(nil) && (called || !hook.Conditional)
	return seesOrdinaryObjects && selectsNamespaceInUse(p, hook)
}

// selectsNamespaceInUse reports whether a webhook sees the namespace default, or one in scope.
func selectsNamespaceInUse(p *check.Pass, hook model.Webhook) bool {
	if hook.NamespaceSelector.Size() == 0 {
		return true
	}
	return slices.ContainsFunc(knownNamespaces(p), func(ns *corev1.Namespace) bool {
		return (ns.Name == metav1.NamespaceDefault || facts.InScope(p, ns.Name)) && hook.SelectsNamespace(ns.Labels)
	})
}

// knownNamespaces returns the cluster's namespaces. Where those may not be listed, it returns the two that every cluster has.
func knownNamespaces(p *check.Pass) []*corev1.Namespace {
	list := check.List(p, input.Namespaces, "")
	if list.OK() || list.State == input.Pending {
		return list.Items()
	}
	var namespaces []*corev1.Namespace
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem} {
		namespaces = append(namespaces, &corev1.Namespace{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Set{corev1.LabelMetadataName: name}},
		})
	}
	return namespaces
}

func webhookDown(p *check.Pass, hook model.Webhook) check.Finding {
	f := check.Finding{
		Code:        codes.WebhookUnavailable,
		Object:      facts.WebhookRef(hook.Name),
		NeedsAction: true,
		WaitsOn:     deps.On(facts.WebhookRef(hook.Name), check.Whole),
		Summary:     fmt.Sprintf("The webhook %s cannot be called, and it fails closed", hook.Name),
		Remedy:      "bring up its backend, or remove its configuration if it was uninstalled.",
	}
	if hook.Configuration.Name != "" {
		f.Remedy = "bring up its backend and let the control plane reach it; if it was uninstalled: " +
			wording.Kubectl("delete", hook.Configuration)
	}
	needed := refusedDependency(p, hook)
	if needed != nil && hook.Configuration.Name != "" {
		f.Remedy = fmt.Sprintf("it refuses the pods of %s, without which its backend cannot come back. Exempt namespace %s with a "+
			"namespaceSelector, or set failurePolicy to Ignore until the backend runs: %s",
			needed, needed.Namespace, wording.Kubectl("edit", hook.Configuration))
	}
	return f
}

// refusedDependency returns a workload that a webhook both needs and refuses: the network plugin while no node has a network,
// or its own backend. It returns nil if there is none, or if the backend has been uninstalled.
func refusedDependency(p *check.Pass, hook model.Webhook) *model.Workload {
	needed := facts.Workloads(p, facts.UnsettledBackends(p, hook.Service))
	if len(needed) > 0 && len(facts.Capacity(p).Usable) == 0 {
		needed = slices.Concat(facts.NetworkPlugins(p), needed)
	}
	for _, w := range needed {
		stall := facts.StallOf(p, w)
		if stall != nil && stall.Code == refusal.WebhookUnavailable && stall.Subject == hook.Name {
			return w
		}
	}
	return nil
}

type brokenWebhook struct {
	hook    model.Webhook
	finding check.Finding
}

// reportWebhooks makes one root cause of the webhooks that fail in one way behind one Service: the first that blocks explains the others.
func reportWebhooks(p *check.Pass, broken []brokenWebhook) {
	// "error" sorts before "warning".
	slices.SortStableFunc(broken, func(a, b brokenWebhook) int { return cmp.Compare(a.finding.Severity, b.finding.Severity) })
	for i, current := range broken {
		first := slices.IndexFunc(broken[:i], func(other brokenWebhook) bool {
			return other.hook.SameBackend(current.hook) && other.finding.Code == current.finding.Code
		})
		if first >= 0 && broken[first].hook.Name != current.hook.Name {
			current.finding.WaitsOn = deps.On(broken[first].finding.Object, check.Whole)
		}
		p.Report(current.finding)
	}
}
