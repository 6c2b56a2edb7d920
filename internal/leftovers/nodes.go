package leftovers

import (
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func (s *sorting) addInstances() {
	for _, instance := range s.instances {
		id, t := aws.ToString(instance.InstanceId), ec2Tags(instance.Tags)
		ours := t[poolTag] != "" && t.nameCluster(s.cluster.Name) && s.inLifetime(aws.ToTime(instance.LaunchTime))
		// EKS ends Auto Mode's instances with the cluster.
		if !ours || s.keptPools.Has(t[poolTag]) || t["eks:kubernetes-node-pool-name"] != "" {
			continue
		}
		s.known.Insert(id)
		l := Leftover{Kind: Instance, ID: id, Note: "of NodePool " + t[poolTag]}
		if instance.State == nil || instance.State.Name != ec2types.InstanceStateNameShuttingDown {
			l.Command = s.command("ec2 terminate-instances", "--instance-ids", id)
		}
		s.add(l)
	}
}

func (s *sorting) addInterfaces() {
	for _, n := range s.interfaces {
		if strings.HasPrefix(aws.ToString(n.Description), "ELB ") {
			s.addBalancerInterface(n)
		} else if isPodInterface(n) && n.Status == ec2types.NetworkInterfaceStatusAvailable {
			s.addPodInterface(n)
		}
	}
}

// addBalancerInterface adds an interface that outlives its load balancer. One whose load balancer was never seen is known by its groups.
func (s *sorting) addBalancerInterface(n ec2types.NetworkInterface) {
	description := aws.ToString(n.Description)
	if s.balancersDenied || slices.ContainsFunc(s.balancers, func(b balancer) bool { return b.interfaceDescription() == description }) {
		return
	}
	for _, g := range s.securityGroups {
		id := aws.ToString(g.GroupId)
		isMember := slices.ContainsFunc(n.Groups, func(member ec2types.GroupIdentifier) bool { return aws.ToString(member.GroupId) == id })
		if isMember && s.isMarkedGroup(g) && !s.foreign.Has(id) && s.cluster.Replaced.IsZero() {
			s.known.Insert(id, description)
		}
	}
	if s.known.Has(description) {
		s.add(Leftover{Kind: Interface, ID: aws.ToString(n.NetworkInterfaceId), Note: "of " + description + ", which AWS is releasing"})
	}
}

// addPodInterface passes over one whose instance lives, since the VPC CNI may be about to attach it.
func (s *sorting) addPodInterface(n ec2types.NetworkInterface) {
	id, t := aws.ToString(n.NetworkInterfaceId), ec2Tags(n.TagSet)
	made, _ := time.Parse(time.RFC3339, t["node.k8s.amazonaws.com/createdAt"])
	instance := t[instanceTag]
	mayBeInUse := s.instancesDenied || s.livingInstances.Has(instance) || (instance == "" && !s.cluster.Gone)
	if mayBeInUse || !s.inLifetime(made) || (made.IsZero() && !s.cluster.Replaced.IsZero()) {
		return
	}
	l := Leftover{
		Kind:      Interface,
		ID:        id,
		Note:      "left by a node that has ended",
		Command:   s.command("ec2 delete-network-interface", "--network-interface-id", id),
		Abandoned: true,
	}
	namesNoCluster := instance != "" && t["cluster.k8s.amazonaws.com/name"] == ""
	switch {
	case t.nameCluster(s.cluster.Name), s.known.Has(instance):
		s.add(l)
	case namesNoCluster && s.cluster.Gone && s.cluster.VPC != "":
		l.Doubt = "it names no cluster"
		s.add(l)
	}
}
