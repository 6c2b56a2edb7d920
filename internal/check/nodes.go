package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"terraform-provider-preflight/internal/snapshot"
)

// shortage is too few nodes for min_nodes, as against none for the pods.
var shortage = snapshot.Ref{Kind: "topic", Name: "shortage"}

func checkNodes(p *pass) {
	if !p.need(Nodes, p.Nodes.All(), "Nodes") {
		return
	}
	// lacking is what more usable nodes would cure.
	var lacking []snapshot.Ref
	waiting := slices.ContainsFunc(p.findings, func(f *Finding) bool { return f.Code == PodUnschedulable })
	if len(p.fleet.usable) == 0 {
		lacking = append(lacking, capacity)
	}
	if p.countNodes(waiting) {
		lacking = append(lacking, shortage)
	}
	// A cluster that runs on Fargate can do without its machines.
	stranded := len(p.fleet.usable) == 0 && p.fleet.fargateNodes == 0
	for _, code := range []Code{NodeUninitialized, CNINotReady, NodeNotReady} {
		p.troubledNodes(code, lacking, stranded)
	}
	p.nodeGroups(lacking)
	p.certificateRequests(lacking)
}

func (p *pass) wantedNode(node *corev1.Node) bool {
	return p.selection.NodeSelector == nil || p.selection.NodeSelector.Matches(labels.Set(node.Labels))
}

// countNodes reports too_few_nodes, and whether it did.
func (p *pass) countNodes(podsWaiting bool) bool {
	f := Finding{Code: TooFewNodes, Object: p.server(), about: []snapshot.Ref{shortage}, Remedy: "add nodes, or find out why they do not join."}
	if len(p.fleet.machines) == 0 && p.fleet.provisioner == "" {
		f.affects = []snapshot.Ref{capacity}
	}
	ready := len(slices.DeleteFunc(slices.Clone(p.fleet.usable), func(n *corev1.Node) bool { return !p.wantedNode(n) }))
	switch {
	case ready < p.selection.MinNodes:
		f.Severity, f.Summary = Error, fmt.Sprintf("%d of the %s that min_nodes asks for can take pods", ready, count(p.selection.MinNodes, "node"))
		if s := p.selection.NodeSelector; s != nil && !s.Empty() {
			f.Evidence = []string{fmt.Sprintf("Only nodes with %s count.", s)}
		}
	case podsWaiting && f.affects != nil:
		f.Summary = "The cluster has no nodes"
	default:
		return false
	}
	f.affects = append(f.affects, shortage)
	if p.fleet.fargateNodes > 0 {
		f.Evidence = append(f.Evidence, "Fargate nodes do not count: each runs only its own pod.")
	}
	if what := p.EKS.Provisioning(); what != "" {
		f.Evidence = append(f.Evidence, fmt.Sprintf("AWS is still creating %s.", what))
	}
	p.report(f)
	return true
}

// troubledNodes makes one finding of the nodes with this trouble.
func (p *pass) troubledNodes(code Code, lacking []snapshot.Ref, stranded bool) {
	nodes := slices.DeleteFunc(slices.Clone(p.fleet.machines), func(n *corev1.Node) bool { return nodeTrouble(n) != code })
	if len(nodes) == 0 {
		return
	}
	first, ready := snapshot.RefOf("Node", nodes[0]), nodeCondition(nodes[0], corev1.NodeReady)
	f := Finding{Code: code, Object: first, Severity: errorIf(stranded), affects: p.hostedOn(nodes)}
	var names []string
	for _, node := range nodes {
		names, f.members = append(names, node.Name), append(f.members, snapshot.RefOf("Node", node))
	}
	if slices.ContainsFunc(nodes, p.wantedNode) || len(p.fleet.usable) == 0 {
		f.affects = append(f.affects, lacking...)
	}
	f.Evidence = []string{fmt.Sprintf("%d of %s: %s.", len(nodes), count(len(p.fleet.machines), "node"), some(names))}
	if ready.Status != corev1.ConditionTrue {
		f.Evidence = append(f.Evidence, says("Node "+first.Name, cmp.Or(ready.Message, ready.Reason, "it has not reported Ready")))
	}

	notReady := f
	notReady.Code, notReady.Severity = NodeNotReady, errorIf(stranded || p.selection.Strict)
	notReady.Summary, notReady.Remedy = "Nodes are not ready for pods", "wait for them to join, or look at the kubelet: "+kubectl("describe", first)
	switch {
	case code == NodeUninitialized:
		f.Summary, f.NeedsAction, f.about = "The cloud provider has not initialised the nodes", true, []snapshot.Ref{cloudController}
		f.Evidence = append(f.Evidence, "They have the taint "+uninitializedTaint+".")
		f.Remedy = "install the cloud controller manager, with a toleration for that taint, or look at its log."
	case code == CNINotReady:
		installed := slices.ContainsFunc(p.Workloads, func(w *snapshot.Workload) bool { return slices.Contains(infrastructure(w), podNetwork) })
		f.Summary, f.NeedsAction, f.about = "The nodes have no working network plugin", !installed, []snapshot.Ref{podNetwork}
		f.Remedy = "install a CNI plugin before or with the nodes (on EKS, the vpc-cni add-on), or look at the log of the one that is there."
	case ready.Status == corev1.ConditionTrue && nodes[0].Spec.Unschedulable:
		notReady.Summary, notReady.Remedy = "Nodes are cordoned", "when their maintenance is over: kubectl uncordon "+word(first.Name)
	}
	if code != NodeNotReady {
		f.affects, notReady.affects = append(f.affects, f.members...), nil
		p.report(f)
	}
	p.report(notReady)
}

// hostedOn returns the workloads with a pod that is not ready on one of the nodes.
func (p *pass) hostedOn(nodes []*corev1.Node) []snapshot.Ref {
	names := map[string]bool{}
	for _, node := range nodes {
		// A node that is only draining runs its pods as well as any.
		names[node.Name] = nodeTrouble(node) != NodeNotReady || nodeCondition(node, corev1.NodeReady).Status != corev1.ConditionTrue
	}
	var hosted []snapshot.Ref
	for _, w := range p.Workloads {
		if w.Kind == "DaemonSet" && len(p.fleet.usable) > 0 && p.found(WorkloadNotReady, w.Ref) != nil {
			// Its pods on these nodes are excused, so it is down for another reason.
			continue
		}
		if slices.ContainsFunc(w.AllPods(), func(pod *corev1.Pod) bool { return names[snapshot.NodeOf(pod)] && !snapshot.PodReady(pod) }) {
			hosted = append(hosted, w.Ref)
		}
	}
	return hosted
}

func (p *pass) nodeGroups(lacking []snapshot.Ref) {
	if p.EKS == nil || !p.wish(p.EKS.NodeGroups.Source) {
		return
	}
	for _, g := range p.EKS.NodeGroups.Value {
		if g.Status != ekstypes.NodegroupStatusCreateFailed && g.Status != ekstypes.NodegroupStatusDegraded && len(g.Issues) == 0 {
			continue
		}
		f := Finding{
			Code: NodeGroupFailed, Object: snapshot.Ref{Kind: "Node group", Name: g.Name}, NeedsAction: true, affects: lacking,
			Summary: fmt.Sprintf("Node group %s is %s", g.Name, g.Status),
			Remedy:  "cure the health issue: nodes need a route to the API server and to ECR, the node policies on their role, and a CNI. Then replace the group.",
		}
		for _, issue := range g.Issues {
			f.Evidence = append(f.Evidence, says("EKS says", issue))
		}
		for _, node := range p.fleet.machines {
			if node.Labels["eks.amazonaws.com/nodegroup"] == g.Name {
				f.about = append(f.about, snapshot.RefOf("Node", node))
			}
		}
		p.report(f)
	}
}

// approvalTime is far longer than an automatic approver takes.
const approvalTime = 30 * time.Second

func (p *pass) certificateRequests(lacking []snapshot.Ref) {
	p.wish(p.CSRs.All())
	f := Finding{
		Code: NodeCSRPending, Summary: "Nodes' certificate requests are not approved",
		Remedy: "check that they come from your nodes, then: kubectl certificate approve NAME",
	}
	var names []string
	for _, csr := range p.CSRs.Items {
		joining := csr.Spec.SignerName == certificatesv1.KubeAPIServerClientKubeletSignerName
		if len(csr.Status.Conditions) > 0 || !joining && csr.Spec.SignerName != certificatesv1.KubeletServingSignerName {
			continue
		}
		// Only a client certificate keeps a node out; a serving one costs it logs and exec.
		if joining {
			f.affects = lacking
			f.NeedsAction = p.older(csr.CreationTimestamp.Time, approvalTime) || f.NeedsAction
		}
		names = append(names, csr.Name)
	}
	if slices.Sort(names); len(names) > 0 {
		f.Object, f.Evidence = snapshot.Ref{Kind: "CertificateSigningRequest", Name: names[0]}, []string{"Pending: " + some(names) + "."}
		p.report(f)
	}
}
