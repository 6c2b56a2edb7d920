package facts

import (
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/catalog"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// FlowEnd is where a flow starts or ends: a group of nodes, an instance, a probe's target or the control plane.
type FlowEnd struct {
	Ref model.Ref
	model.Peer
}

// ControlPlaneRef is the Ref of the control plane's FlowEnd.
var ControlPlaneRef = model.Ref{Kind: "Control plane"}

// Flow is traffic that must pass.
type Flow struct {
	From, To FlowEnd
	Protocol corev1.Protocol
	Port     int
}

var instanceID = regexp.MustCompile(`^aws:///[^/]*/(i-[0-9a-f]+)$`)

// endOnNode returns the end of a pod on a node. It has no security groups if they cannot be told.
func endOnNode(p *check.Pass, nodeName string, ip netip.Addr) FlowEnd {
	node := NodeNamed(p, nodeName)
	if node == nil {
		return FlowEnd{}
	}
	e := FlowEnd{Ref: GroupOf(p, node), Peer: model.Peer{IP: ip}}
	m := instanceID.FindStringSubmatch(node.Spec.ProviderID)
	if m != nil {
		e.Groups = check.Get(p, input.InstanceSecurityGroups, m[1]).Value
	} else if model.IsFargateNode(node) {
		e.Groups = []string{p.EKS().SecurityGroup}
	}
	return e
}

// endOfPod returns the end of a flow at a pod.
func endOfPod(p *check.Pass, pod *corev1.Pod) FlowEnd {
	ip, _ := netip.ParseAddr(pod.Status.PodIP)
	return endOnNode(p, pod.Spec.NodeName, ip)
}

// ControlPlane returns the end of a flow at EKS's control plane.
func ControlPlane(p *check.Pass) FlowEnd {
	groups := append([]string{p.EKS().SecurityGroup}, p.EKS().AdditionalSecurityGroups...)
	return FlowEnd{Ref: ControlPlaneRef, Peer: model.Peer{Groups: groups}}
}

var cniDaemonSets = WorkloadsWhere(func(w *model.Workload) bool { return w.Desired > 0 && IsNetworkPlugin(w) })

// podsUseVPC is false where another CNI has replaced EKS's. An overlay hides pods' ports from security groups.
func podsUseVPC(p *check.Pass) bool {
	plugins := cniDaemonSets(p)
	return len(plugins) == 0 || slices.ContainsFunc(plugins, func(w model.Ref) bool { return componentOf(p, w).Has(catalog.VPCNetwork) })
}

// securityGroupsApply reports whether security groups see the pods' own addresses and ports.
func securityGroupsApply(p *check.Pass) bool {
	return p.EKS() != nil && p.EKS().SecurityGroup != "" && podsUseVPC(p)
}

// SuspectFlows returns the flows that a probe saw fail, and those to cluster DNS that no probe tests.
var SuspectFlows = check.DeriveOne(func(p *check.Pass) []Flow {
	if !p.Selects(check.Network) || !securityGroupsApply(p) {
		return nil
	}
	var flows []Flow
	probed := map[model.Ref]bool{}
	for _, run := range ProbeRuns(p) {
		probed[run.Group] = run.NotRun == ""
		flows = append(flows, lostFlows(p, run)...)
	}
	return append(flows, untestedDNSFlows(p, probed)...)
})

func lostFlows(p *check.Pass, run ProbeRun) []Flow {
	var flows []Flow
	add := func(to FlowEnd, protocol corev1.Protocol, port uint16) {
		from := endOnNode(p, run.Node, run.IP)
		from.Ref = run.Group
		if run.Group == model.FargateGroup {
			// The probe's node is gone as soon as the probe is.
			from.Peer = model.Peer{Groups: []string{p.EKS().SecurityGroup}, IP: run.IP}
		}
		flows = append(flows, Flow{From: from, To: to, Protocol: protocol, Port: int(port)})
	}
	for _, query := range run.QueriesVia(ViaPod, input.NoReply) {
		pod := DNSPodNamed(p, query.Server)
		if pod.Spec.NodeName == run.Node {
			continue
		}
		to := endOfPod(p, pod)
		if len(to.Groups) > 0 {
			add(to, query.Protocol, query.Address.Port())
		}
	}
	if run.APIFailed() {
		add(ControlPlane(p), corev1.ProtocolTCP, APIPort)
	}
	for _, dial := range run.Dials {
		if len(dial.Addresses) > 0 && strings.Contains(dial.Failure, "timeout") {
			add(FlowEnd{Ref: TargetRef(dial.Target), Peer: model.Peer{IP: dial.Addresses[0].Addr()}}, corev1.ProtocolTCP, dial.Target.Port)
		}
	}
	return flows
}

// untestedDNSFlows lead from each group that has no probe to the DNS pods of other groups.
func untestedDNSFlows(p *check.Pass, probed map[model.Ref]bool) (flows []Flow) {
	// The first node by name stands for its group.
	nodes := map[model.Ref]string{}
	for _, node := range check.List(p, input.Nodes, "").Items() {
		group := GroupOf(p, node)
		if nodes[group] == "" && !probed[group] && model.StateOf(node) == model.NodeUsable {
			nodes[group] = node.Name
		}
	}
	for _, group := range slices.SortedFunc(maps.Keys(nodes), model.CompareRefs) {
		seen := map[model.Ref]bool{group: true}
		for _, pod := range readyDNSPods(p) {
			if seen[GroupOfPod(p, pod)] {
				continue
			}
			seen[GroupOfPod(p, pod)] = true
			for _, protocol := range []corev1.Protocol{corev1.ProtocolUDP, corev1.ProtocolTCP} {
				to := endOfPod(p, pod)
				port := ClusterDNS(p).TargetPort(protocol)
				if len(to.Groups) > 0 && port != 0 {
					flows = append(flows, Flow{From: endOnNode(p, nodes[group], netip.Addr{}), To: to, Protocol: protocol, Port: port})
				}
			}
		}
	}
	return flows
}

// MissingRule is a security group rule that would let a flow pass.
type MissingRule struct {
	Group    string
	Egress   bool
	Protocol corev1.Protocol
	Port     int
	// Peer is a security group's id, or a CIDR.
	Peer string
}

// MissingRules returns no rule for a side of the flow unless all its groups were read, and none of them may allow the flow.
func MissingRules(p *check.Pass, flow Flow) []MissingRule {
	if len(flow.From.Groups) == 0 {
		return nil
	}
	var missing []MissingRule
	if groupsBlock(p, flow, true) {
		peer := netip.PrefixFrom(flow.To.IP, flow.To.IP.BitLen()).String()
		if len(flow.To.Groups) > 0 {
			peer = flow.To.Groups[0]
		}
		missing = append(missing, MissingRule{
			Group:    flow.From.Groups[0],
			Egress:   true,
			Protocol: flow.Protocol,
			Port:     flow.Port,
			Peer:     peer,
		})
	}
	if groupsBlock(p, flow, false) {
		missing = append(missing, MissingRule{
			Group:    flow.To.Groups[0],
			Protocol: flow.Protocol,
			Port:     flow.Port,
			Peer:     flow.From.Groups[0],
		})
	}
	return missing
}

// groupsBlock reports whether the sender's groups certainly keep the flow in, for egress, or else whether the receiver's keep it out.
func groupsBlock(p *check.Pass, flow Flow, egress bool) bool {
	side := flow.To
	peer := flow.From
	if egress {
		side, peer = peer, side
	}
	mayAllow := func(rule model.SecurityGroupRule) bool { return rule.MayAllow(flow.Protocol, flow.Port, peer.Peer) }
	blocked := len(side.Groups) > 0
	// The loop asks for every group, so that they are read together.
	for _, id := range side.Groups {
		group := check.Get(p, input.SecurityGroups, id).Value
		if group == nil {
			blocked = false
			continue
		}
		rules := group.Ingress
		if egress {
			rules = group.Egress
		}
		blocked = blocked && !slices.ContainsFunc(rules, mayAllow)
	}
	return blocked
}

// SecurityGroupRef names a security group.
func SecurityGroupRef(id string) model.Ref { return model.Ref{Kind: "SecurityGroup", Name: id} }

// RulesForCall returns the rules that the API server's calls to a port of a pod lack, and the flow of those calls.
func RulesForCall(p *check.Pass, pod *corev1.Pod, port int) ([]MissingRule, Flow) {
	if !securityGroupsApply(p) {
		return nil, Flow{}
	}
	flow := Flow{From: ControlPlane(p), To: endOfPod(p, pod), Protocol: corev1.ProtocolTCP, Port: port}
	if len(flow.To.Groups) == 0 {
		return nil, Flow{}
	}
	return MissingRules(p, flow), flow
}
