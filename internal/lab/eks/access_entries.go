package eks

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// AccessPolicy is one that is associated with an access entry.
type AccessPolicy struct {
	ARN   string `json:"policyArn"`
	Scope struct {
		Type       string   `json:"type"`
		Namespaces []string `json:"namespaces,omitempty"`
	} `json:"accessScope"`
	AssociatedAt Timestamp `json:"associatedAt"`
	ModifiedAt   Timestamp `json:"modifiedAt"`
}

const accessPolicyPrefix = "arn:aws:eks::aws:cluster-access-policy/"

func (s *Server) routeAccess() {
	withEntries := func(handle func(request, *AccessEntry) (object, error)) func(request) (object, error) {
		return func(r request) (object, error) {
			if s.cluster.Access.AuthenticationMode == "CONFIG_MAP" {
				return nil, failure(400, "InvalidRequestException",
					"The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP] to perform this operation.")
			}
			principal := r.PathValue("principal")
			if principal != "" && s.entries[principal] == nil {
				return nil, notFound(
					"The specified principalArn could not be found. You can view your available access entries with 'list-access-entries'.")
			}
			return handle(r, s.entries[principal])
		}
	}
	const entries = "/clusters/{cluster}/access-entries"
	s.handle("POST "+entries, "CreateAccessEntry", withEntries(s.createEntry))
	s.handle("GET "+entries, "ListAccessEntries", withEntries(func(r request, _ *AccessEntry) (object, error) {
		return s.page(r, "accessEntries", slices.Collect(maps.Keys(s.entries)))
	}))
	s.handle("GET "+entries+"/{principal}", "DescribeAccessEntry", withEntries(func(_ request, e *AccessEntry) (object, error) {
		return object{"accessEntry": e}, nil
	}))
	s.handle("DELETE "+entries+"/{principal}", "DeleteAccessEntry", withEntries(func(_ request, e *AccessEntry) (object, error) {
		delete(s.entries, e.Principal)
		return object{}, nil
	}))
	const policies = entries + "/{principal}/access-policies"
	s.handle("POST "+policies, "AssociateAccessPolicy", withEntries(associatePolicy))
	s.handle("GET "+policies, "ListAssociatedAccessPolicies", withEntries(func(_ request, e *AccessEntry) (object, error) {
		associated := slices.Clone(e.associated)
		for _, name := range e.Policies {
			policy := AccessPolicy{ARN: accessPolicyPrefix + name}
			policy.Scope.Type = "cluster"
			associated = append(associated, policy)
		}
		return object{"associatedAccessPolicies": associated}, nil
	}))
	s.handle("DELETE "+policies+"/{policy}", "DisassociateAccessPolicy", withEntries(func(r request, e *AccessEntry) (object, error) {
		e.associated = slices.DeleteFunc(e.associated, func(p AccessPolicy) bool { return p.ARN == r.PathValue("policy") })
		return object{}, nil
	}))
}

var reservedName = regexp.MustCompile(`^(system|eks|aws|amazon|iam):`)

func (s *Server) createEntry(r request, _ *AccessEntry) (object, error) {
	var e AccessEntry
	if err := r.decode(&e); err != nil {
		return nil, err
	}
	ofNodes := cmp.Or(e.Type, "STANDARD") != "STANDARD"
	switch i := slices.IndexFunc(e.Groups, reservedName.MatchString); {
	case i >= 0:
		return nil, invalidParameter("The kubernetes group name %s is invalid, it cannot start with %s", e.Groups[i],
			reservedName.FindString(e.Groups[i]))
	case reservedName.MatchString(e.Username):
		return nil, invalidParameter("The username must not begin with %s", reservedName.FindString(e.Username))
	case strings.Contains(e.Principal, ":role/aws-service-role/"):
		return nil,
			invalidParameter("The caller is not allowed to modify access entries with a principalArn value of a Service Linked Role")
	case ofNodes && (!strings.Contains(e.Principal, ":role/") || ofOtherAccount(e.Principal)):
		return nil, invalidParameter("AccessEntry principalArn must be an IAM role of the cluster's account when using type %s", e.Type)
	case ofNodes && (len(e.Groups) > 0 || e.Username != ""):
		return nil, invalidParameter("Setting kubernetesGroups or username is not allowed when the type is %q", e.Type)
	case s.entries[e.Principal] != nil:
		return nil, inUse("The specified access entry resource is already in use on this cluster.")
	}
	s.putEntry(e)
	return object{"accessEntry": s.entries[e.Principal]}, nil
}

func associatePolicy(r request, e *AccessEntry) (object, error) {
	policy := AccessPolicy{AssociatedAt: stamp(), ModifiedAt: stamp()}
	if err := r.decode(&policy); err != nil {
		return nil, err
	}
	switch {
	case !strings.HasPrefix(policy.ARN, accessPolicyPrefix):
		return nil, invalidParameter("The policyArn parameter format is not valid")
	case e.Type != "STANDARD" && e.Type != "EC2":
		return nil, invalidParameter(`This operation can only be performed on Access Entries with a type of "STANDARD"`)
	case (policy.Scope.Type == "namespace") != (len(policy.Scope.Namespaces) > 0):
		return nil,
			invalidParameter("An access scope of type %s does not go with the namespaces %v", policy.Scope.Type, policy.Scope.Namespaces)
	}
	e.associated = append(e.associated, policy)
	return object{"associatedAccessPolicy": policy, "principalArn": e.Principal}, nil
}
