package model

import "strings"

// What the roles of nodes must allow.
var (
	// NodeActions let a node learn its own name, and PullActions pull the images of EKS's own pods.
	NodeActions = []string{"ec2:DescribeInstances"}
	PullActions = []string{"ecr:GetAuthorizationToken", "ecr:BatchGetImage"}
	// CNIActions and CNIActionsIPv6 let the VPC CNI give pods addresses.
	CNIActions     = []string{"ec2:AssignPrivateIpAddresses"}
	CNIActionsIPv6 = []string{"ec2:AssignIpv6Addresses"}
)

// The managed policies of a node's role.
const (
	NodePolicy = "AmazonEKSWorkerNodePolicy"
	PullPolicy = "AmazonEC2ContainerRegistryPullOnly"
	CNIPolicy  = "AmazonEKS_CNI_Policy"
)

// awsPolicies has, of the actions that we ask of a role, those that each policy is there to allow. AWS keeps a policy sufficient for
// its purpose, so these need not be read.
var awsPolicies = map[string][]string{
	ExecutionPolicy:                      ExecutionActions,
	PullPolicy:                           {"ecr:GetAuthorizationToken", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"},
	"AmazonEC2ContainerRegistryReadOnly": ExecutionActions,
	NodePolicy:                           NodeActions,
	CNIPolicy:                            {"ec2:AssignPrivateIpAddresses", "ec2:DescribeInstances"},
	"AmazonSSMManagedInstanceCore":       nil,
}

// ActionsOfAWSPolicy returns what one of AWS's policies for nodes and Fargate allows, of the actions above and ExecutionActions.
func ActionsOfAWSPolicy(arn string) ([]string, bool) {
	_, name, _ := strings.Cut(arn, ":aws:policy/")
	actions, ok := awsPolicies[name]
	return actions, ok
}
