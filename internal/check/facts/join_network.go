package facts

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// networkFaults returns what keeps a group's instances from reaching AWS and the API server.
func networkFaults(p *check.Pass, group InstanceGroup) []JoinFault {
	account := Account{Pass: p, Read: true}
	vpc := p.EKS().VPC
	instanceIn := map[string]*input.Instance{}
	for _, instance := range group.Instances {
		instanceIn[instance.Subnet] = &instance
	}
	if len(instanceIn) == 0 {
		for _, subnet := range group.Group.Subnets {
			instanceIn[subnet] = nil
		}
	}
	if len(instanceIn) == 0 {
		return nil
	}
	// Subnets that share a route table share its fault.
	subnetsByTable := map[string][]string{}
	for _, subnet := range slices.Sorted(maps.Keys(instanceIn)) {
		routing, _ := account.Routing(vpc, subnet)
		if routing.Table.ID != "" {
			subnetsByTable[routing.Table.ID] = append(subnetsByTable[routing.Table.ID], subnet)
		}
	}
	var faults []JoinFault
	for _, subnet := range slices.Sorted(maps.Keys(instanceIn)) {
		if account.LacksIPv6Range(subnet) {
			faults = append(faults, JoinFault{Kind: SubnetWithoutIPv6, Subnets: []string{subnet}})
		}
	}
	for _, table := range slices.Sorted(maps.Keys(subnetsByTable)) {
		subnets := subnetsByTable[table]
		routing, _ := account.Routing(vpc, subnets[0])
		fault, found := account.NodeEgressFault(routing, instanceIn[subnets[0]])
		if found {
			fault.Subnets = subnets
			faults = append(faults, fault)
		}
	}
	dns := account.VPCDNS(vpc)
	if dns.Off() {
		faults = append(faults, JoinFault{Kind: VPCWithoutDNS, DNS: dns})
	}
	return append(faults, firewallFaults(p, group)...)
}

// NodeEgressFault says why nodes in a subnet have no way out, or may have none. It takes nil for an instance that is not known.
func (a Account) NodeEgressFault(s SubnetRouting, instance *input.Instance) (JoinFault, bool) {
	fault, found := a.ipv4EgressFault(s, instance)
	if !found {
		fault = JoinFault{Kind: NoRouteOut, Reach: a.ReachIPv6(s), Unconfirmed: true}
		found = fault.Reach.Problem != Reachable
	}
	fault.Subnets = []string{s.Subnet}
	fault.Routing = s
	return fault, found
}

func (a Account) ipv4EgressFault(s SubnetRouting, instance *input.Instance) (JoinFault, bool) {
	if s.Public() {
		return a.publicSubnetFault(instance)
	}
	ecr := a.ReachECR(s)
	apiServer := a.ReachAPIServer(s)
	var endpoints input.Fact[[]input.Endpoint]
	if s.Isolated() && s.SharedBy == "" {
		endpoints = check.Get(a.Pass, input.VPCEndpoints, s.VPC)
	}
	servesEC2 := func(e input.Endpoint) bool { return strings.HasSuffix(e.Service, ".ec2") }
	switch {
	case ecr.Blocked(), ecr.Problem == NATLeadsNowhere:
		return JoinFault{Kind: NoRouteOut, Reach: ecr}, true
	case apiServer.Blocked():
		return JoinFault{Kind: NoRouteOut, Reach: apiServer}, true
	case ecr.Problem == OnlyNAT64ToECR:
		return JoinFault{Kind: NoRouteOut, Reach: ecr, Unconfirmed: true}, true
	case endpoints.OK() && !slices.ContainsFunc(endpoints.Value, servesEC2):
		return JoinFault{Kind: NoEC2Endpoint}, true
	case apiServer.Problem != Reachable:
		return JoinFault{Kind: NoRouteOut, Reach: apiServer, Unconfirmed: true}, true
	}
	return JoinFault{}, false
}

func (a Account) publicSubnetFault(instance *input.Instance) (JoinFault, bool) {
	cluster := a.EKS()
	if instance == nil {
		return JoinFault{}, false
	}
	if instance.PublicIP == "" {
		endpoints := check.Get(a.Pass, input.VPCEndpoints, cluster.VPC)
		noInterfaceEndpoint := endpoints.OK() && !slices.ContainsFunc(endpoints.Value, func(e input.Endpoint) bool { return !e.Gateway })
		return JoinFault{Kind: NoPublicAddress, Instance: instance.ID}, cluster.PublicOnly || noInterfaceEndpoint
	}
	refused := cluster.PublicOnly && len(cluster.PublicCIDRs) > 0 && !inAnyCIDR(instance.PublicIP, cluster.PublicCIDRs)
	return JoinFault{Kind: PublicAddressRefused}, refused
}

func firewallFaults(p *check.Pass, group InstanceGroup) []JoinFault {
	if len(group.Instances) == 0 || p.EKS().SecurityGroup == "" || p.EKS().PublicOnly {
		return nil
	}
	instance := group.Instances[0]
	from := FlowEnd{Ref: model.Ref{Kind: "Instance", Name: instance.ID}, Peer: model.Peer{Groups: instance.SecurityGroups, IP: instance.IP}}
	flow := Flow{From: from, To: ControlPlane(p), Protocol: corev1.ProtocolTCP, Port: APIPort}
	rules := MissingRules(p, flow)
	if len(rules) == 0 {
		return nil
	}
	return []JoinFault{{Kind: ControlPlaneFirewalled, Flow: flow, Rules: rules}}
}
