package rules

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// The codes of this rule.
const (
	DNSMissing       check.Code = "dns_missing"
	DNSServiceBroken check.Code = "dns_service_broken"
)

func init() {
	register(check.Rule{
		Name: "dns", Check: check.DNS, Run: judgeDNS,
		Codes: []check.Entry{{
			Code: DNSMissing, Symptom: true,
			Meaning: "The cluster has no DNS server.",
			Decided: "No workload is behind a DNS Service or labelled as cluster DNS, or it is scaled to zero. The check is skipped where DNS runs " +
				"outside the cluster, and on EKS Auto Mode unless the cluster has other compute: a Fargate profile or pod, a node group, or a node that " +
				"is not Auto Mode's. GKE is taken to use Cloud DNS on Autopilot, and where kube-dns and its autoscaler are both scaled to zero or gone.",
			Fix:      "Install CoreDNS, or the `coredns` add-on.",
			Explains: []check.Code{DNSServiceBroken, AddonDegraded, ContainerCrashing, WorkloadNotReady},
		}, {
			Code:    DNSServiceBroken,
			Meaning: "The DNS Service leads to no ready server.",
			Decided: "It is missing, selects other labels than the pods have, targets a port that the Corefile does not serve, or has no ready " +
				"endpoints.",
			Fix:      "Correct the Service, or cure the cause that is shown.",
			Explains: []check.Code{DNSQueryFailed, ContainerCrashing, WorkloadNotReady},
		}},
	})
}

func judgeDNS(p *check.Pass) {
	d := ClusterDNS(p)
	ns := d.Namespace
	seen := []bool{
		p.Require(check.DNS, check.List(p, input.Services, ns).Source, "Services of "+ns),
		p.Require(check.DNS, check.List(p, input.Deployments, ns).Source, "Deployments of "+ns),
		p.Require(check.DNS, check.List(p, input.DaemonSets, ns).Source, "DaemonSets of "+ns),
		p.Require(check.DNS, check.List(p, input.Pods, ns).Source, "Pods of "+ns),
	}
	switch {
	case p.DNSWorkload.Name == "" && !slices.Contains(seen, false) && cloudDNS(p):
		skipDNS(p)
	case d.Workload != nil && d.Workload.Desired > 0 && seen[0]:
		judgeDNSService(p)
	case !slices.Contains(seen, false):
		reportDNSMissing(p)
	case p.FromDump() && d.Workload == nil:
		p.Skip()
	}
}

// skipDNS is for DNS that runs where we cannot look: on the nodes, or outside the cluster.
func skipDNS(p *check.Pass) {
	p.Skip()
	if len(p.Resolve) > 0 {
		p.Require(check.DNS, input.Source{State: input.Failed, Detail: "query the names of resolve: cluster DNS has no pod to ask"}, "")
	}
}

// isServed reports whether something answers behind a Service. In a dump that has no endpoints, its pods tell.
func isServed(p *check.Pass, service *corev1.Service) bool {
	if ready := readyEndpoints(p, service.Namespace, service.Name); ready.State != input.NotCollected {
		return ready.Value > 0
	}
	selector := labels.SelectorFromSet(service.Spec.Selector)
	return selector.Empty() || slices.ContainsFunc(check.List(p, input.Pods, service.Namespace).Items(), func(pod *corev1.Pod) bool {
		return model.PodReady(pod) && selector.Matches(labels.Set(pod.Labels))
	})
}

func reportDNSMissing(p *check.Pass) {
	d, wanted := ClusterDNS(p), p.DNSWorkload
	if wanted.Name == "" && (nodeLocalDNS(p) || d.Workload == nil && d.Service != nil && isServed(p, d.Service)) {
		skipDNS(p)
		return
	}
	f := check.Finding{
		Code: DNSMissing, Severity: check.Error, NeedsAction: !IsOpenShift(p),
		Object:   model.Ref{Kind: "Deployment", Namespace: d.Namespace, Name: cmp.Or(wanted.Name, "coredns")},
		Summary:  "The cluster has no DNS server",
		Evidence: []string{fmt.Sprintf("Nothing in %s is behind a DNS Service, or is named or labelled as cluster DNS.", d.Namespace)},
		Remedy:   "install CoreDNS. On EKS, add the coredns add-on: a cluster made with bootstrap_self_managed_addons = false has none.",
		About:    []model.Ref{dnsTopic}, Affects: []model.Ref{dnsTopic},
	}
	switch {
	case d.Workload != nil:
		f.Object, f.Evidence = d.Workload.Ref, []string{fmt.Sprintf("%s wants no pods.", d.Workload)}
		f.Remedy = "scale it up: " + kubectl("scale --replicas=2", d.Workload.Ref)
		if d.Workload.Kind == "DaemonSet" {
			f.NeedsAction, f.Remedy = false, "add nodes that it may run on."
		}
	case wanted.Name != "":
		f.Evidence = []string{fmt.Sprintf("Namespace %s has no workload named %s.", d.Namespace, wanted.Name)}
	case IsOpenShift(p):
		f.Remedy = "look at the DNS operator: oc describe clusteroperator/dns"
	}
	if autoMode(p) && len(computeBesideAutoMode(p)) > 0 {
		others := formatList(computeBesideAutoMode(p))
		f.Evidence = append(f.Evidence, fmt.Sprintf("EKS Auto Mode serves DNS only on its own nodes, and the cluster also has %s.", others))
	}
	p.Report(f)
}

func judgeDNSService(p *check.Pass) {
	d := ClusterDNS(p)
	w := d.Workload
	f := check.Finding{Code: DNSServiceBroken, Severity: check.Error, NeedsAction: true, Affects: []model.Ref{dnsTopic}}
	if d.Service == nil {
		f.Object, f.Summary = model.Ref{Kind: "Service", Namespace: d.Namespace, Name: "kube-dns"}, "Cluster DNS has no Service"
		f.Evidence = []string{fmt.Sprintf("%s is there, but no Service in %s offers port 53.", w, d.Namespace)}
		f.Remedy = "create the Service again, with the cluster IP that the kubelets give to pods (clusterDNS)."
		p.Report(f)
		return
	}

	f.Object = model.RefOf("Service", d.Service)
	port, ready := d.TargetPort(corev1.ProtocolUDP), readyEndpoints(p, d.Namespace, d.Service.Name)
	switch {
	case len(d.Service.Spec.Selector) > 0 && !model.Selects(d.Service, w):
		f.Summary = fmt.Sprintf("%s does not select the DNS pods", f.Object)
		f.Evidence = []string{fmt.Sprintf("It selects %s; the pods of %s have %s.", labels.Set(d.Service.Spec.Selector), w, labels.Set(w.Template.Labels))}
		f.Remedy = "correct its selector: " + kubectl("edit", f.Object)
	case port == 0 || d.Corefile != nil && !d.Corefile.MayListenOn(port, d.ListenPort()) && !corefileInvalid(p):
		f.Summary = fmt.Sprintf("%s does not lead UDP port 53 to the DNS server", f.Object)
		f.Evidence = []string{"It has no such port, or its targetPort names none of the pods' ports."}
		if port != 0 {
			f.Evidence = []string{fmt.Sprintf("Its targetPort is %d, and no server in the Corefile listens there.", port)}
		}
		f.Remedy = "correct its ports: " + kubectl("edit", f.Object)
	case ready.Value > 0, !p.Require(check.DNS, ready.Source, "EndpointSlices of "+d.Namespace) && w.Available > 0:
		return
	default:
		f.Summary, f.NeedsAction = fmt.Sprintf("%s has no ready endpoints", f.Object), len(d.Service.Spec.Selector) == 0
		f.Evidence = []string{fmt.Sprintf("%s has %d of %s available.", w, w.Available, count(w.Desired, "pod"))}
		f.Remedy = "if its pods are ready, check the Service's selector and that kube-controller-manager is running."
		f.About = []model.Ref{serviceOf(w.Ref)}
	}
	p.Report(f)
}
