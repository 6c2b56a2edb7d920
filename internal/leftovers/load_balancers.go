package leftovers

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func noteOfStack(t tags) string {
	if t.stack() == "" {
		return ""
	}
	return "of " + t.stack()
}

func (s *sorting) addLoadBalancers() {
	for _, b := range s.balancers {
		marked := b.tags.ofLoadBalancing(s.cluster.Name)
		// A controller takes over a load balancer of an earlier cluster if it has the same stack. The object's status then names it.
		inUse := s.hostnames.Has(b.hostname) && b.tags.stack() != ""
		ours := inUse || (marked && s.inLifetime(b.created))
		if !ours || s.keptStacks.Has(b.tags.stack()) || s.keeps(b.name) {
			s.foreign.Insert(b.arn)
			s.foreign.Insert(b.securityGroups...)
			if marked && !ours {
				s.olderStacks.Insert(b.tags.stack())
			}
			continue
		}
		s.known.Insert(b.arn, b.interfaceDescription())
		s.known.Insert(b.securityGroups...)
		s.stacks.Insert(b.tags.stack())
		command := s.command("elbv2 delete-load-balancer", "--load-balancer-arn", b.arn)
		if b.classic {
			command = s.command("elb delete-load-balancer", "--load-balancer-name", b.name)
		}
		s.add(Leftover{Kind: LoadBalancer, ID: b.name, Note: noteOfStack(b.tags), Command: command})
	}
}

// interfaceDescription is how ELB describes the network interfaces of a load balancer.
func (b balancer) interfaceDescription() string {
	if b.classic {
		return "ELB " + b.name
	}
	_, path, _ := strings.Cut(b.arn, ":loadbalancer/")
	return "ELB " + path
}

// isTied decides on a marked group, which has no date. It counts the group as untied if it may be of an earlier cluster.
func (s *sorting) isTied(id string, t tags, usedByOurs bool) bool {
	stack := t.stack()
	switch {
	case stack != "" && s.keptStacks.Has(stack), t.ofBackend() && s.keptStacks.Len() > 0:
		return false
	case usedByOurs, s.known.Has(id), stack != "" && s.stacks.Has(stack):
		s.known.Insert(id)
		return true
	case stack != "" && s.olderStacks.Has(stack), !s.cluster.Replaced.IsZero():
		return false
	case s.cluster.Gone:
		return true
	}
	s.Untied++
	return false
}

func (s *sorting) addTargetGroups() {
	for _, g := range s.targetGroups {
		usedByOurs := slices.ContainsFunc(g.balancers, s.known.Has)
		// One with no stack is not a controller's, though a TargetGroupBinding may fill it.
		marked := g.tags.ofLoadBalancing(s.cluster.Name) || (usedByOurs && g.tags.stack() != "")
		if marked && !slices.ContainsFunc(g.balancers, s.foreign.Has) && s.isTied(g.arn, g.tags, usedByOurs) {
			command := s.command("elbv2 delete-target-group", "--target-group-arn", g.arn)
			s.add(Leftover{Kind: TargetGroup, ID: g.name, Note: noteOfStack(g.tags), Command: command})
		}
	}
}

// isMarkedGroup reports whether a controller of the cluster made a security group.
func (s *sorting) isMarkedGroup(g ec2types.SecurityGroup) bool {
	t := ec2Tags(g.Tags)
	ofCloudController := strings.HasPrefix(aws.ToString(g.GroupName), "k8s-elb-") && t.nameCluster(s.cluster.Name)
	return t.ofLoadBalancing(s.cluster.Name) || ofCloudController
}

func (s *sorting) addSecurityGroups() {
	for _, g := range s.securityGroups {
		id, t := aws.ToString(g.GroupId), ec2Tags(g.Tags)
		// EKS leaves the cluster's own group behind if an interface holds it.
		ofEKS := s.cluster.Gone && s.cluster.Replaced.IsZero() && t["aws:eks:cluster-name"] == s.cluster.Name
		if !ofEKS && (!s.isMarkedGroup(g) || s.foreign.Has(id) || !s.isTied(id, t, false)) {
			continue
		}
		command := s.command("ec2 delete-security-group", "--group-id", id)
		s.add(Leftover{Kind: SecurityGroup, ID: id, Note: "named " + aws.ToString(g.GroupName), Command: command})
		if !s.keeps(id) {
			s.addRulesFor(id)
		}
	}
}

// permission is an element of the AWS CLI's --ip-permissions.
type permission struct {
	Protocol string      `json:"IpProtocol"`
	FromPort *int32      `json:",omitempty"`
	ToPort   *int32      `json:",omitempty"`
	Groups   []groupPair `json:"UserIdGroupPairs"`
}

type groupPair struct {
	ID string `json:"GroupId"`
}

// addRulesFor adds the rules of other groups that refer to a group, and so keep it from being deleted.
func (s *sorting) addRulesFor(id string) {
	for _, other := range s.securityGroups {
		holder := aws.ToString(other.GroupId)
		if holder != id {
			s.addRules(holder, "ingress", other.IpPermissions, id)
			s.addRules(holder, "egress", other.IpPermissionsEgress, id)
		}
	}
}

func (s *sorting) addRules(holder, direction string, rules []ec2types.IpPermission, id string) {
	var referring []permission
	for _, rule := range rules {
		if slices.ContainsFunc(rule.UserIdGroupPairs, func(pair ec2types.UserIdGroupPair) bool {
			return aws.ToString(pair.GroupId) == id
		}) {
			referring = append(referring, permission{aws.ToString(rule.IpProtocol), rule.FromPort, rule.ToPort, []groupPair{{id}}})
		}
	}
	if len(referring) == 0 {
		return
	}
	text, _ := json.Marshal(referring)
	s.add(Leftover{
		Kind:    GroupRule,
		ID:      holder,
		Note:    fmt.Sprintf("for %s, refers to %s", direction, id),
		Command: s.command("ec2 revoke-security-group-"+direction, "--group-id", holder, "--ip-permissions", string(text)),
	})
}
