package input

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/model"
)

// ConnectError is why there is no API server to read from.
type ConnectError string

// The connect errors; the zero value is none.
const (
	ClusterAbsent ConnectError = "absent"
	NoEndpoint    ConnectError = "no-endpoint"
	Unreachable   ConnectError = "unreachable"
	Unauthorized  ConnectError = "unauthorized"
	NotReady      ConnectError = "not-ready"
	// DescribeDenied means that EKS would not describe the cluster to this identity.
	DescribeDenied ConnectError = "undescribed"
)

// Connection is how the first request to the API server went. It precedes every input.
type Connection struct {
	Server string       `json:"server,omitempty"`
	Error  ConnectError `json:"obstacle,omitempty"`
	Detail string       `json:"detail,omitempty"`
	// Principal is the AWS identity that an EKS cluster did not accept.
	Principal string `json:"principal,omitempty"`
}

// APIGroups are what the server serves.
var APIGroups = declare(Lookup[None, model.APIGroups]{
	Info: Info{Key: "api.groupVersions"},
	read: func(ctx context.Context, c Clients, _ None) Fact[model.APIGroups] {
		groups, _ := ReadAPIGroups(ctx, c.Kubernetes)
		return groups
	},
})

// ReadAPIGroups also returns its error, since it is the request that tests a connection.
func ReadAPIGroups(ctx context.Context, api Kubernetes) (Fact[model.APIGroups], error) {
	list, err := GetJSON[metav1.APIGroupList](ctx, api, "/apis")
	groups := Fact[model.APIGroups]{Source: SourceOf(err, "get /apis")}
	for _, group := range list.Groups {
		for _, version := range group.Versions {
			groups.Value = append(groups.Value, version.GroupVersion)
		}
	}
	slices.Sort(groups.Value)
	return groups, err
}

// FailingChecks are those of /readyz.
var FailingChecks = declare(Lookup[None, []string]{
	Info: Info{Key: "api.failingChecks"},
	poll: func(_ None, failing []string) bool { return len(failing) > 0 },
	read: func(ctx context.Context, c Clients, _ None) Fact[[]string] {
		body, err := c.Kubernetes.Get(ctx, "/readyz", nil)
		failing := Fact[[]string]{Source: SourceOf(err, "get /readyz")}
		for line := range strings.Lines(string(body)) {
			if check, ok := strings.CutPrefix(line, "[-]"); ok {
				name, _, _ := strings.Cut(check, " ")
				failing = Known(append(failing.Value, name))
			}
		}
		return failing
	},
})

// APIResource is one kind that a group version serves.
type APIResource struct {
	Name       string `json:"name"`
	Kind       string `json:"kind"`
	Namespaced bool   `json:"namespaced,omitempty"`
	// HasStatus is set if it has a status subresource.
	HasStatus bool `json:"hasStatus,omitempty"`
	// Unwatchable is set for a kind that is computed on request, as metrics and reviews are.
	Unwatchable bool `json:"unwatchable,omitempty"`
}

// Discovery asks for a group version's kinds. If Kind is set, a wait keeps asking until it is among them.
type Discovery struct{ GroupVersion, Kind string }

// Find returns the resource of the kind, or nil.
func (d Discovery) Find(resources []APIResource) *APIResource {
	if i := slices.IndexFunc(resources, func(r APIResource) bool { return strings.EqualFold(r.Kind, d.Kind) }); i >= 0 {
		return &resources[i]
	}
	return nil
}

// APIResources are read for one group version, so that another that is down cannot spoil the answer.
var APIResources = declare(Lookup[Discovery, []APIResource]{
	Info:    Info{Key: "api.resources.*"},
	Polling: Polling{ChangesWith: []*Kind{CRDs.Kind, APIServices.Kind}},
	name:    func(d Discovery) string { return d.GroupVersion },
	poll:    func(d Discovery, resources []APIResource) bool { return d.Kind != "" && d.Find(resources) == nil },
	read: func(ctx context.Context, c Clients, d Discovery) Fact[[]APIResource] {
		list, err := GetJSON[metav1.APIResourceList](ctx, c.Kubernetes, groupPath(d.GroupVersion))
		if apierrors.IsNotFound(err) {
			err = nil
		}
		served := Fact[[]APIResource]{Source: SourceOf(err, "get "+groupPath(d.GroupVersion))}
		for _, r := range list.APIResources {
			if !strings.Contains(r.Name, "/") {
				isStatus := func(other metav1.APIResource) bool { return other.Name == r.Name+"/status" }
				hasStatus := slices.ContainsFunc(list.APIResources, isStatus)
				served.Value = append(served.Value, APIResource{
					Name: r.Name, Kind: r.Kind, Namespaced: r.Namespaced, HasStatus: hasStatus,
					Unwatchable: !slices.Contains(r.Verbs, "watch"),
				})
			}
		}
		return served
	},
})
