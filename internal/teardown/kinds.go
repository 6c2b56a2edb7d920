package teardown

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// kind is a kind of object that a teardown reads.
type kind struct {
	group, name, resource string
	// verbs are the writes that it gets.
	verbs []string
	// optional is set if a teardown may do without the list.
	optional bool
	// purpose is the comment in the role.
	purpose string
}

func (k *kind) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.group, Resource: k.resource}
}

var deletes, patches = []string{"delete"}, []string{"patch"}

const (
	gatewayAPI = "gateway.networking.k8s.io"

	forLoadBalancers = "The objects behind load balancers."
	forGitOps        = "Suspending Argo CD and Flux."
	forNodes         = "Karpenter's nodes."
	forListing       = "Naming the volumes, and finding the pods of Karpenter and of claims."
	forVolumes       = "Only with delete_volumes."
)

var (
	services       = &kind{"", "Service", "services", deletes, false, forLoadBalancers}
	ingresses      = &kind{"networking.k8s.io", "Ingress", "ingresses", deletes, false, forLoadBalancers}
	ingressClasses = &kind{"networking.k8s.io", "IngressClass", "ingressclasses", nil, true, forLoadBalancers}
	gateways       = &kind{gatewayAPI, "Gateway", "gateways", deletes, false, forLoadBalancers}
	gatewayClasses = &kind{gatewayAPI, "GatewayClass", "gatewayclasses", nil, true, forLoadBalancers}
	routes         = []*kind{
		{gatewayAPI, "GRPCRoute", "grpcroutes", deletes, false, forLoadBalancers},
		{gatewayAPI, "HTTPRoute", "httproutes", deletes, false, forLoadBalancers},
		{gatewayAPI, "TCPRoute", "tcproutes", deletes, false, forLoadBalancers},
		{gatewayAPI, "TLSRoute", "tlsroutes", deletes, false, forLoadBalancers},
		{gatewayAPI, "UDPRoute", "udproutes", deletes, false, forLoadBalancers},
	}

	applicationSets = &kind{"argoproj.io", "ApplicationSet", "applicationsets", patches, false, forGitOps}
	applications    = &kind{"argoproj.io", "Application", "applications", patches, false, forGitOps}
	kustomizations  = &kind{"kustomize.toolkit.fluxcd.io", "Kustomization", "kustomizations", patches, false, forGitOps}
	helmReleases    = &kind{"helm.toolkit.fluxcd.io", "HelmRelease", "helmreleases", patches, false, forGitOps}

	nodePools   = &kind{"karpenter.sh", "NodePool", "nodepools", deletes, false, forNodes}
	nodeClaims  = &kind{"karpenter.sh", "NodeClaim", "nodeclaims", deletes, false, forNodes}
	nodeClasses = &kind{"karpenter.k8s.aws", "EC2NodeClass", "ec2nodeclasses", deletes, false, forNodes}

	volumes      = &kind{"", "PersistentVolume", "persistentvolumes", nil, true, forListing}
	claims       = &kind{"", "PersistentVolumeClaim", "persistentvolumeclaims", deletes, false, forVolumes}
	pods         = &kind{"", "Pod", "pods", deletes, false, forVolumes}
	deployments  = &kind{"apps", "Deployment", "deployments", patches, false, forVolumes}
	statefulSets = &kind{"apps", "StatefulSet", "statefulsets", patches, false, forVolumes}
)

var (
	// baseKinds tell whether there is anything to do.
	baseKinds   = []*kind{services, ingresses, ingressClasses, gateways, gatewayClasses, nodePools, nodeClaims, nodeClasses, volumes}
	gitOpsKinds = []*kind{applicationSets, applications, kustomizations, helmReleases}
	allKinds    = slices.Concat(baseKinds, routes, gitOpsKinds, []*kind{claims, pods, deployments, statefulSets})
)

// Permission is a rule of the role that a teardown needs.
type Permission struct {
	Purpose string
	Rule    rbacv1.PolicyRule
}

// Permissions returns all that a teardown reads and writes in a cluster, beside what a diagnosis reads.
func Permissions() []Permission {
	rule := func(k *kind, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{k.group}, Resources: []string{k.resource}, Verbs: verbs}
	}
	var permissions []Permission
	for _, k := range allKinds {
		permissions = append(permissions, Permission{k.purpose, rule(k, append([]string{"list"}, k.verbs...)...)})
	}
	return append(permissions, Permission{forListing, rule(pods, "list")})
}

// shortNames are kubectl's.
var shortNames = map[*kind]string{services: "svc", ingresses: "ing", gateways: "gtw", volumes: "pv", claims: "pvc"}

func (k *kind) spellings() []string {
	return []string{strings.ToLower(k.name), k.resource, shortNames[k]}
}
