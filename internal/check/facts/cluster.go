package facts

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/catalog"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// ClusterRef names the cluster as the object of a finding.
func ClusterRef(p *check.Pass) model.Ref {
	eks := p.EKS()
	if eks != nil {
		return model.Ref{Kind: "Cluster", Name: eks.Name}
	}
	return model.Ref{Kind: "Cluster", Name: "cluster"}
}

// APIGroups returns the group versions that the API server serves.
func APIGroups(p *check.Pass) input.Fact[model.APIGroups] {
	return check.Get(p, input.APIGroups, input.None{})
}

// IsOpenShift reports whether the cluster is OpenShift.
func IsOpenShift(p *check.Pass) bool { return APIGroups(p).Value.OpenShift() }

// OnEKS reports whether the cluster is EKS's, even if it was not reached by its EKS name.
var OnEKS = check.DeriveOne(func(p *check.Pass) bool {
	return p.EKS() != nil || strings.Contains(p.Connection().Server, ".eks.amazonaws.com") ||
		slices.ContainsFunc(check.List(p, input.Nodes, "").Items(), func(n *corev1.Node) bool {
			return strings.Contains(n.Status.NodeInfo.KubeletVersion, "-eks-") || n.Labels[model.NodeGroupLabel] != "" ||
				n.Labels[model.ComputeTypeKey] != ""
		})
})

// OnAWS reports whether the cluster's nodes are AWS's, with or without EKS.
func OnAWS(p *check.Pass) bool {
	return OnEKS(p) || slices.ContainsFunc(Capacity(p).Nodes, func(node *corev1.Node) bool {
		return strings.HasPrefix(node.Spec.ProviderID, "aws:")
	})
}

// FromEKS reads a lookup of EKS. It is not collected unless the cluster was reached by its EKS name.
func FromEKS[V any](p *check.Pass, lookup *input.Lookup[input.None, V]) input.Fact[V] {
	if p.EKS() == nil {
		return input.Fact[V]{}
	}
	return check.Get(p, lookup, input.None{})
}

// listIfServed lists a kind of another project, and reports whether it was read. It asks for nothing that the API server does not serve.
func listIfServed[T any](p *check.Pass, list input.List[T], namespace string) (objects check.Objects[T], ok bool) {
	if !servesKind(p, list.Kind) {
		return objects, false
	}
	objects = check.List(p, list, namespace)
	return objects, objects.OK()
}

// servesKind reports whether the API server has a kind. In a file without discovery, the kind's group version stands for it.
func servesKind(p *check.Pass, kind *input.Kind) bool {
	version := kind.GroupVersion().String()
	if !slices.Contains(APIGroups(p).Value, version) {
		return false
	}
	discovery := input.Discovery{GroupVersion: version, Kind: kind.Kind}
	kinds := check.Get(p, input.APIResources, discovery)
	return discovery.Find(kinds.Value) != nil || kinds.State == input.NotCollected
}

var apiServerPods = WorkloadsWhere(func(w *model.Workload) bool { return ComponentOf(w).Has(catalog.APIServer) })

// ServerVersion returns the API server's version. In a dump that lacks it, the image of the API server's static pod stands in.
func ServerVersion(p *check.Pass) input.Fact[string] {
	version := check.Get(p, input.ServerVersion, input.None{})
	if version.State != input.NotCollected {
		return version
	}
	for _, ref := range apiServerPods(p) {
		tag := ImageTag(WorkloadOf(p, ref))
		if model.Minor(tag) > 0 {
			return input.Known(tag)
		}
	}
	return version
}

// ImageTag returns the tag of a workload's first image, or "".
func ImageTag(w *model.Workload) string {
	if len(w.Template.Spec.Containers) == 0 {
		return ""
	}
	return model.Tag(w.Template.Spec.Containers[0].Image)
}

// UnavailableAPIs returns the aggregated APIs whose backends do not answer.
func UnavailableAPIs(p *check.Pass) []*model.Resource {
	return slices.DeleteFunc(check.List(p, input.APIServices, "").Items(), func(api *model.Resource) bool {
		return api.Condition("Available").True() || api.Spec.Service == nil || api.DeletionTimestamp != nil
	})
}
