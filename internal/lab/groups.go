package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/lab/cloud"
	"terraform-provider-preflight/internal/lab/network"
	"terraform-provider-preflight/internal/lab/node"
	"terraform-provider-preflight/internal/lab/sandbox"
)

// Fargate names Fargate's pods wherever a group's name is asked for.
const Fargate = network.Fargate

// Group is a node group, whose nodes and pods have an address range of their
// own. On EKS it is a managed node group, with instances in EC2.
type Group struct {
	Name string
	// Nodes is the number of Ready nodes. Joining is the number of further ones
	// that are NotReady, because their network plugin has not started.
	Nodes, Joining int
	Labels         map[string]string
	Taints         []corev1.Taint
	// ClusterDNS is the resolver that its kubelets give to pods. Default: the
	// DNS Service's address.
	ClusterDNS string
	// OwnSecurityGroup, on EKS, puts its instances in SecurityGroups.Nodes, and
	// not in the cluster security group.
	OwnSecurityGroup bool
}

func (o Options) routed() bool { return len(o.Groups) > 0 }

func (o Options) groupNames() (names []string) {
	for _, g := range o.Groups {
		names = append(names, g.Name)
	}
	return names
}

func (o Options) checkGroups() error {
	names := append(o.groupNames(), Fargate, "")
	slices.Sort(names)
	switch {
	case !o.routed():
		return nil
	case o.Version != V1_34:
		return errors.New("node groups need Kubernetes 1.34")
	case len(o.Groups) > sandbox.PodRanges:
		return fmt.Errorf("a lab has at most %d node groups", sandbox.PodRanges)
	case len(slices.Compact(names)) != len(o.Groups)+2:
		return fmt.Errorf("each node group needs a name of its own, other than %q", Fargate)
	case !slices.ContainsFunc(o.Groups, func(g Group) bool { return g.Nodes+g.Joining > 0 }):
		return errors.New("kube-proxy needs a node in one of the groups")
	default:
		return nil
	}
}

// GroupLabel is the node label that holds a group's name.
func (o Options) GroupLabel() string {
	if o.EKS {
		return nodeGroupLabel
	}
	return "kops.k8s.io/instancegroup"
}

// DNSOn is an EditDNS that keeps CoreDNS to one of the Groups.
func (o Options) DNSOn(group string) func(*DNS) {
	return func(d *DNS) {
		d.Deployment.Spec.Template.Spec.NodeSelector = map[string]string{o.GroupLabel(): group}
	}
}

// GroupLabel is that of the lab's Options.
func (l *Lab) GroupLabel() string { return l.options.GroupLabel() }

// startGroups adds the groups' nodes, and starts the network between them.
func (l *Lab) startGroups(ctx context.Context) error {
	var names []string
	for _, g := range l.options.Groups {
		for i := range g.Nodes + g.Joining {
			health := node.Ready
			if i >= g.Nodes {
				health = node.NoCNI
			}
			name, err := l.AddNode(ctx, g.Name, health)
			if err != nil {
				return err
			}
			names = append(names, name)
		}
	}
	if l.options.EKS {
		l.ingress, l.egress = l.network.NewFilter(), l.network.NewFilter()
		if err := l.EnforceSecurityGroups(ctx); err != nil {
			return err
		}
	}
	return l.network.StartKubeProxy(ctx, l.Plane.AdminKubeconfig(), names[0])
}

// AddNode adds a node to one of the Groups, and returns its name.
func (l *Lab) AddNode(ctx context.Context, group string, health node.Health) (string, error) {
	i := slices.Index(l.options.groupNames(), group)
	if i < 0 {
		return "", fmt.Errorf("no node group is named %q", group)
	}
	g, pods := l.options.Groups[i], l.network.Range(group)
	n := node.Node{
		IP: l.Nodes.NextIP(pods), Labels: map[string]string{l.GroupLabel(): group}, Taints: g.Taints, Health: health,
		Kubelet: node.Kubelet{PodRange: pods, ClusterDNS: g.ClusterDNS},
	}
	n.Name = group + "-" + strings.ReplaceAll(n.IP, ".", "-")
	if l.options.EKS {
		instance, err := l.instanceAt(ctx, n.IP, g)
		if err != nil {
			return "", err
		}
		const zone = cloud.Region + "a"
		n.Name, n.ProviderID = "ip-"+strings.ReplaceAll(n.IP, ".", "-")+".ec2.internal", "aws:///"+zone+"/"+instance
		n.Labels[corev1.LabelTopologyRegion], n.Labels[corev1.LabelTopologyZone] = cloud.Region, zone
	}
	maps.Copy(n.Labels, g.Labels)
	return n.Name, l.Nodes.Add(ctx, n)
}

// instanceAt returns the id of a node's instance. A rebuilt cluster hands out
// the same addresses again, and so keeps its instances.
func (l *Lab) instanceAt(ctx context.Context, ip string, g Group) (string, error) {
	if id, ok := l.instances.Load(ip); ok {
		return id.(string), nil
	}
	id, err := cloud.NewInstance(ctx, l.nodeSubnet, ip, l.securityGroupOf(g))
	if err == nil {
		l.instances.Store(ip, id)
	}
	return id, err
}
