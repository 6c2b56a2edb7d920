package network

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/deps"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

var probePathRule = check.Rule{
	Name:  "probe paths",
	Check: check.Network,
	Run:   checkProbePaths,
	Codes: []check.Entry{{
		Code:    codes.NodeResolverWrong,
		Aspect:  deps.Resolver,
		Meaning: "A group's kubelets give pods a resolver that does not answer for the cluster.",
		Decided: "A probe gets no address for the API server's name through its `resolv.conf`, and gets one from the DNS Service. " +
			"Another resolver that answers, such as NodeLocal DNSCache, is fine.",
		Fix: "Set the kubelets' `clusterDNS` to the DNS Service's address, and replace the nodes.",
	}, {
		Code:    codes.PodNetworkBlocked,
		Aspect:  deps.PodPath,
		Meaning: "Packets from one group's pods do not reach a DNS pod.",
		Decided: "A probe gets no reply from the pod's address in 8 s, and the pod answers through a port-forward. It is a warning where " +
			"only UDP is lost and pods use a cache on their node that works. Also when queries are lost steadily, or small packets " +
			"arrive and full-sized ones do not.",
		Fix: "Allow the protocol and port between the two groups, repair the CNI or the nodes' routes, or lower the MTU.",
	}, {
		Code:    codes.ServiceNetworkBroken,
		Aspect:  deps.ServicePath,
		Meaning: "Service addresses do not work on a group's nodes.",
		Decided: "A probe reaches the DNS pods by their addresses and not by the Service's, or cannot connect to the API server's " +
			"Service. Also when queries through the Service are lost steadily on a node that has a DNS pod, as they are without " +
			"br_netfilter.",
		Fix: "Repair kube-proxy, or what stands in for it, on those nodes. If only the API server's Service fails, let pods reach the " +
			"API server.",
	}},
}

func checkProbePaths(p *check.Pass) {
	for _, run := range probedGroups(p) {
		if !run.Tested() {
			continue
		}
		for _, q := range run.QueriesVia(facts.ViaPod, input.ServerDown) {
			if !p.ProbeRequested() {
				p.NotProved(fmt.Sprintf("the way from %s to DNS pod %s over %s, since that pod answers nobody.",
					wording.Group(run.Group), q.Server.Name, q.Protocol))
				continue
			}
			p.Undecided(check.Network, fmt.Sprintf("DNS pod %s answers nobody, so the way to it cannot be tested", q.Server.Name))
		}
		checkPodPaths(p, run)
		checkServicePaths(p, run)
		if facts.ExpectsDNSPods(facts.ClusterDNS(p)) && len(run.QueriesVia(facts.ViaPod))+len(run.Untested) == 0 {
			p.Undecided(check.Network, "cluster DNS has no ready pod for the probe to ask")
			continue
		}
		checkResolver(p, run)
		checkLoss(p, run)
		checkLargePackets(p, run)
		p.Prove(describeProof(run))
	}
}

func checkPodPaths(p *check.Pass, run probedGroup) {
	lost := run.QueriesVia(facts.ViaPod, input.NoReply)
	if len(lost) == 0 {
		return
	}
	var groups, evidence []string
	for _, q := range lost {
		pod := facts.DNSPodNamed(p, q.Server)
		groups = append(groups, wording.Group(facts.GroupOfPod(p, pod)))
		same := slices.DeleteFunc(slices.Clone(lost), func(other input.Query) bool { return other.Server != q.Server })
		if same[0] == q && len(evidence) < 3 {
			evidence = append(evidence, fmt.Sprintf("%s gets no reply over %s from DNS pod %s at %s on %s: %s.",
				run.origin(), protocolsOf(same), q.Server.Name, q.Address, pod.Spec.NodeName, q.Detail))
		}
	}
	what := fmt.Sprintf("%s %d", protocolsOf(lost), lost[0].Address.Port())
	from := wording.Group(run.Group)
	to := wording.List(model.Distinct(groups))
	f := check.Finding{
		Code:        codes.PodNetworkBlocked,
		Severity:    check.Error,
		NeedsAction: true,
		Object:      run.Group,
		Summary:     fmt.Sprintf("%s from pods on %s does not reach cluster DNS on %s", what, from, to),
		Evidence:    append(evidence, run.apiEvidence()),
		Remedy:      fmt.Sprintf("allow %s from %s to %s in the security group or firewall between them.", what, from, to),
		WaitsOn:     deps.On(run.Group, deps.FirewallToDNS),
	}
	if len(facts.QueriesOver(lost, corev1.ProtocolUDP)) > 0 && len(facts.QueriesOver(lost, corev1.ProtocolTCP)) > 0 {
		f.Remedy += " If they allow it, check on both nodes that net.ipv4.ip_forward is 1 and that each has a route to the other's pod " +
			"range. An overlay needs its own port open between the nodes."
	} else if other := slices.DeleteFunc(run.QueriesVia(facts.ViaPod, input.Resolved, input.NotResolved), func(q input.Query) bool {
		return q.Protocol == lost[0].Protocol
	}); len(other) > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("Over %s it gets one.", protocolsOf(other)))
	}
	if run.bypassesService() && len(facts.QueriesOver(lost, corev1.ProtocolTCP)) == 0 {
		f.Severity = check.Warning
		f.Evidence = append(f.Evidence, fmt.Sprintf("Pods there use the resolver %s, which works.", wording.List(run.Resolvers)))
	}
	p.Report(f)
}

func checkServicePaths(p *check.Pass, run probedGroup) {
	// A Service that leads to a pod that cannot be reached says nothing of itself.
	unreached := run.QueriesVia(facts.ViaPod, input.NoReply, input.ServerDown)
	lost := slices.DeleteFunc(run.QueriesVia(facts.ViaService, input.NoReply), func(q input.Query) bool {
		return len(facts.QueriesOver(unreached, q.Protocol)) > 0
	})
	// Steady loss is reported with its count, and explains the queries that happened to be lost.
	if run.Loss.Steady {
		lost = nil
	}
	if len(lost) == 0 && (!run.APIFailed() || len(run.QueriesVia(facts.ViaPod, input.NoReply)) > 0) {
		return
	}
	group := wording.Group(run.Group)
	f := check.Finding{
		Code:        codes.ServiceNetworkBroken,
		Severity:    check.Error,
		NeedsAction: true,
		Object:      run.Group,
		Summary:     "Service addresses do not work on " + group,
		Remedy: fmt.Sprintf("look at kube-proxy, or what stands in for it, on that node: kubectl get pods -A --field-selector %s. "+
			"A host firewall or a route that overlaps the Service range has the same effect.",
			wording.ShellQuote("spec.nodeName="+run.Node)),
		WaitsOn: deps.OnNode(run.Node, deps.ServiceNetwork),
	}
	if len(lost) > 0 {
		f.Evidence = []string{fmt.Sprintf(
			"%s gets no reply over %s from the DNS Service at %s: %s. The pods behind it reply at their own addresses.",
			run.origin(), protocolsOf(lost), lost[0].Address, lost[0].Detail)}
	}
	f.Evidence = append(f.Evidence, run.apiEvidence())
	switch {
	case !run.APIFailed():
		if sharesNodeWithDNS(p, run) {
			f.Remedy = bridgeRemedy(run) + " Otherwise " + f.Remedy
		}
		f.Summary = "The DNS Service's address does not work on " + group
		f.WaitsOn = append(f.WaitsOn, deps.OnCluster(deps.DNS)...)
		if run.bypassesService() {
			f.Severity = check.Warning
			f.Evidence = append(f.Evidence, fmt.Sprintf("Pods there use the resolver %s, which works.", wording.List(run.Resolvers)))
		}
	case len(run.QueriesVia(facts.ViaService, input.Resolved, input.NotResolved)) > 0 && len(lost) == 0:
		f.Summary = fmt.Sprintf("Pods on %s cannot reach the API server", group)
		f.WaitsOn = deps.On(run.Group, deps.FirewallToAPI)
		f.Evidence = append(f.Evidence, "The DNS Service's address works there.")
		f.Remedy = "let these pods reach the addresses behind that Service: kubectl -n default describe service/kubernetes"
	case len(lost) == 0:
		f.Summary = fmt.Sprintf("Pods on %s cannot reach the API server's Service", group)
		f.WaitsOn = append(f.WaitsOn, deps.On(run.Group, deps.FirewallToAPI)...)
	}
	p.Report(f)
}

func checkResolver(p *check.Pass, run probedGroup) {
	service := run.serviceAddress()
	failed := slices.DeleteFunc(run.QueriesVia(facts.ViaResolver, input.NoReply, input.NotResolved), func(q input.Query) bool {
		if service == "" {
			// With no Corefile to read, the cluster's domain is a guess.
			return q.Reply == input.NotResolved
		}
		better := run.QueriesVia(facts.ViaService, input.Resolved)
		if q.Reply == input.NoReply {
			better = run.QueriesVia(facts.ViaService, input.Resolved, input.NotResolved)
		}
		return len(facts.QueriesOver(better, q.Protocol)) == 0
	})
	if len(failed) == 0 {
		return
	}
	if slices.Contains(run.Resolvers, service) {
		if !run.Loss.Steady && len(run.QueriesVia(facts.ViaPod, input.NoReply, input.ServerDown)) == 0 {
			p.Undecided(check.Network, fmt.Sprintf("the DNS Service answered only some of the queries from %s", wording.Group(run.Group)))
		}
		return
	}
	resolver := cmp.Or(wording.List(run.Resolvers), "in its resolv.conf")
	how := "no reply"
	if failed[0].Reply == input.NotResolved {
		how = "no address"
	}
	f := check.Finding{
		Code:        codes.NodeResolverWrong,
		Severity:    check.ErrorIf(len(facts.QueriesOver(failed, corev1.ProtocolUDP)) > 0),
		NeedsAction: true,
		Object:      run.Group,
		Summary:     fmt.Sprintf("Pods on %s are given a resolver that does not answer for the cluster", wording.Group(run.Group)),
		Evidence: []string{fmt.Sprintf("%s gets %s for kubernetes.default.svc.%s over %s from the resolver %s: %s.",
			run.origin(), how, run.Domain, protocolsOf(failed), resolver, failed[0].Detail)},
		Remedy:  "bring up the resolver at that address, or correct the kubelets' clusterDNS.",
		WaitsOn: deps.OnCluster(deps.DNS),
	}
	if service != "" {
		f.Evidence = append(f.Evidence, fmt.Sprintf("The DNS Service is at %s, and answers there.", service))
		f.Remedy = fmt.Sprintf("set clusterDNS (--cluster-dns) to %s for this group's kubelets, and replace its nodes.", service)
		if p.EKS() != nil {
			f.Remedy += " On EKS it follows from the service CIDR in the launch template's user data."
		}
		f.Remedy += " If the address is that of a cache on the node, bring the cache up."
	}
	p.Report(f)
}

// describeProof says what arrived from one probe.
func describeProof(run probedGroup) string {
	replied := func(via string) []input.Query { return run.QueriesVia(via, input.Resolved, input.NotResolved) }
	var parts, connected []string
	queries := replied(facts.ViaResolver)
	if len(queries) > 0 {
		parts = append(parts,
			fmt.Sprintf("its resolver %s(%s)", strings.TrimLeft(wording.List(run.Resolvers)+" ", " "), protocolsOf(queries)))
	}
	queries = replied(facts.ViaService)
	if len(queries) > 0 {
		parts = append(parts, fmt.Sprintf("the DNS Service (%s)", protocolsOf(queries)))
	}
	queries = replied(facts.ViaPod)
	if len(queries) > 0 {
		var pods []string
		for _, q := range queries {
			pods = append(pods, q.Server.Name)
		}
		parts = append(parts, fmt.Sprintf("%s (%s)", wording.Count(len(model.Distinct(pods)), "DNS pod"), protocolsOf(queries)))
	}
	if len(run.APIDial.Addresses) > 0 && !run.APIFailed() {
		connected = append(connected, "the API server's Service")
	}
	for _, dial := range run.Dials {
		if dial.Failure == "" {
			connected = append(connected, dial.Target.String())
		}
	}
	text := fmt.Sprintf("From %s, a pod on %s got DNS replies from %s", wording.Group(run.Group), run.Node,
		cmp.Or(strings.Join(parts, ", "), "nothing"))
	if len(connected) > 0 {
		text += ", and connected to " + strings.Join(connected, ", ")
	}
	if slices.ContainsFunc(run.Queries, func(q input.Query) bool { return q.Large == input.Resolved }) && len(lostWhenLarge(run)) == 0 {
		text += ". Full-sized packets reach the DNS pods"
	}
	return text + "."
}
