package leftovers

import (
	"cmp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// tags are those of one thing, by key.
type tags map[string]string

func ec2Tags(list []ec2types.Tag) tags {
	t := tags{}
	for _, tag := range list {
		t[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return t
}

const (
	clusterTagPrefix = "kubernetes.io/cluster/"
	serviceTag       = "kubernetes.io/service-name"
	poolTag          = "karpenter.sh/nodepool"
	instanceTag      = "node.k8s.amazonaws.com/instance_id"
	csiVolumeTag     = "CSIVolumeName"
	volumeNameTag    = "kubernetes.io/created-for/pv/name"
)

// clusterNameTags have a cluster's name as their value.
var clusterNameTags = []string{
	"KubernetesCluster", "eks:eks-cluster-name", "cluster.k8s.amazonaws.com/name", "ebs.csi.aws.com/cluster-name",
}

// nameCluster is not enough by itself.
func (t tags) nameCluster(name string) bool {
	for _, key := range clusterNameTags {
		if t[key] == name {
			return true
		}
	}
	return t[clusterTagPrefix+name] == "owned"
}

// stackTags name the object, or the group of Ingresses, that a load balancer is for.
var stackTags = []string{
	"ingress.k8s.aws/stack", "service.k8s.aws/stack", "gateway.k8s.aws.alb/stack", "gateway.k8s.aws.nlb/stack",
	"ingress.eks.amazonaws.com/stack", "service.eks.amazonaws.com/stack", serviceTag,
}

func (t tags) stack() string {
	var stack string
	for _, key := range stackTags {
		stack = cmp.Or(stack, t[key])
	}
	return stack
}

// ofLoadBalancing reports whether the cluster's load balancer controller, its cloud controller or Auto Mode made the thing.
func (t tags) ofLoadBalancing(cluster string) bool {
	return t["elbv2.k8s.aws/cluster"] == cluster || t["ingress.k8s.aws/cluster"] == cluster || (t.stack() != "" && t.nameCluster(cluster))
}

// ofBackend marks the one security group that all of a controller's load balancers share.
func (t tags) ofBackend() bool { return t["elbv2.k8s.aws/resource"] == "backend-sg" }

func (t tags) ofVolumeDriver() bool {
	return t[csiVolumeTag] != "" || t[volumeNameTag] != ""
}

// isPodInterface reports whether the VPC CNI, or EKS's controller for pods' security groups, made an interface.
func isPodInterface(n ec2types.NetworkInterface) bool {
	t := ec2Tags(n.TagSet)
	byCNI := strings.HasPrefix(aws.ToString(n.Description), "aws-K8S-") && t[instanceTag] != ""
	return byCNI || t["eks:eni:owner"] == "eks-vpc-resource-controller"
}
