package lab

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/lab/cloud"
	"terraform-provider-preflight/internal/lab/controlplane"
	"terraform-provider-preflight/internal/lab/eks"
	"terraform-provider-preflight/internal/lab/node"
)

func (l *Lab) startEKS(ctx context.Context) (err error) {
	if l.VPC, err = cloud.NewVPC(ctx); err != nil {
		return err
	}
	if l.RoleARN, err = cloud.NewRole(ctx, cloud.FargatePrincipal, cloud.PodExecutionPolicy); err != nil {
		return err
	}
	nodeRole, err := cloud.NewNodeRole(ctx)
	if err != nil {
		return err
	}
	if l.options.Uncreated {
		if l.ClusterRoleARN, err = cloud.NewRoleTrusting(ctx, "cluster", cloud.TrustPolicy(cloud.EKSPrincipal)); err != nil {
			return err
		}
	}
	var additional []string
	if l.options.routed() {
		if err := l.createSecurityGroups(ctx); err != nil {
			return err
		}
		additional = []string{l.SecurityGroups.ControlPlane}
	}
	l.ClusterName = "lab"
	l.EKS = eks.New(eks.Config{
		Name: l.ClusterName, Version: string(l.options.Version), Endpoint: l.Endpoint, CA: l.CA, VPC: l.VPC,
		Client: l.Client, AWS: l.AWS, Settings: l.options.Settings, Provision: l.provision, Dismantle: l.dismantle,
		ClusterSecurityGroup: l.SecurityGroups.Cluster, SecurityGroups: additional, NodeRole: nodeRole,
		AddNodes: l.addGroupNodes, RemoveNodes: l.removeGroupNodes,
		ApplyAddon: func(ctx context.Context, computeType string) error {
			return l.InstallDNS(ctx, func(d *DNS) {
				if computeType != "" {
					d.Annotate(eks.ComputeType, strings.ToLower(computeType))
				}
			})
		},
	})
	l.Plane.Handle("/mutate", controlplane.PodAdmission(l.EKS.Mutate))
	return nil
}

const nodeGroupLabel = "eks.amazonaws.com/nodegroup"

func (l *Lab) addGroupNodes(ctx context.Context, group string, count int) error {
	for i := range count {
		name := fmt.Sprintf("%s-%d", strings.ToLower(strings.ReplaceAll(group, "_", "-")), i+1)
		if err := l.Nodes.Add(ctx, node.Node{Name: name, Labels: map[string]string{nodeGroupLabel: group}}); err != nil {
			return err
		}
	}
	return nil
}

// removeGroupNodes is not held up by a cluster that is down.
func (l *Lab) removeGroupNodes(ctx context.Context, group string) {
	ofGroup := metav1.ListOptions{LabelSelector: nodeGroupLabel + "=" + group}
	_ = l.Client.CoreV1().Nodes().DeleteCollection(ctx, metav1.DeleteOptions{}, ofGroup)
}

// announceCluster makes the cluster and its node groups exist in EKS's API.
func (l *Lab) announceCluster() {
	l.EKS.AddCluster(l.User.AWS.Principal)
	for _, g := range l.options.Groups {
		size := g.Nodes + g.Joining
		l.EKS.PutNodeGroup(eks.NodeGroup{Name: g.Name, Status: "ACTIVE", Scaling: eks.Scaling{Min: size, Max: max(size, 1), Desired: size}})
	}
}

// AddProfile adds an ACTIVE Fargate profile with the lab's role and subnets.
func (l *Lab) AddProfile(ctx context.Context, name string, selectors ...eks.Selector) error {
	return l.EKS.AddProfile(ctx, eks.Profile{Name: name, RoleARN: l.RoleARN, Selectors: selectors}, 0)
}
