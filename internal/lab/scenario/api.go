package scenario

import (
	"context"
	"fmt"
	"strings"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/eks"
	"terraform-provider-preflight/internal/lab/sandbox"
)

func api() []Scenario {
	return []Scenario{
		{
			Name: "api-service-leftover", Description: "metrics-server was removed, and its APIService was not",
			RootCauses: []string{"api_service_unavailable"},
			Options:    kubeadm(nil), steps: []step{deadAPIService("v1beta1", "metrics.k8s.io", system, "metrics-server"), dnsWorks},
		},
		{
			Name: "api-private-endpoint", Description: "The EKS endpoint is private, and the runner is outside the VPC",
			RootCauses: []string{"api_unreachable"},
			Options:    bareEKS(""), steps: []step{dnsOnFargate, privateEndpoint},
		},
		{
			Name: "api-no-access-entry", Description: "The cluster's creator has no access entry",
			RootCauses: []string{"api_unauthorized"},
			Options:    bareEKS(""), steps: []step{dnsOnFargate, removeAccess},
		},
	}
}

// deadAPIService registers an API that nothing serves.
func deadAPIService(version, group, namespace, service string) step {
	name := version + "." + group
	return inOrder(apply(fmt.Sprintf(`
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: %s}
spec:
  version: %s
  group: %s
  service: {namespace: %s, name: %s, port: 443}
  insecureSkipTLSVerify: true
  groupPriorityMinimum: 100
  versionPriority: 100
`, name, version, group, namespace, service)), func(ctx context.Context, l *lab.Lab) error {
		return lab.Await(ctx, func() error {
			body, err := l.Client.Discovery().RESTClient().Get().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices", name).DoRaw(ctx)
			if err == nil && !strings.Contains(string(body), `"status":"False"`) {
				err = fmt.Errorf("APIService %s is not marked unavailable", name)
			}
			return err
		})
	})
}

func privateEndpoint(_ context.Context, l *lab.Lab) error {
	l.EKS.EditCluster(func(c *eks.Cluster) {
		c.Endpoint, c.VPC.PublicAccess, c.VPC.PublicAccessCIDRs = "https://"+sandbox.Unreachable, false, nil
	})
	return nil
}

func removeAccess(_ context.Context, l *lab.Lab) error {
	l.EKS.RemoveAccessEntry(l.User.AWS.Principal)
	return nil
}
