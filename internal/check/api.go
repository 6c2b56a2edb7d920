package check

import (
	"cmp"
	"fmt"
	"strings"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"terraform-provider-preflight/internal/snapshot"
)

func (p *pass) server() snapshot.Ref {
	if p.EKS != nil {
		return snapshot.Ref{Kind: "Cluster", Name: p.EKS.Name}
	}
	return snapshot.Ref{Kind: "Cluster", Name: "cluster"}
}

// checkContact is the only topic when there was no API server to ask.
func checkContact(p *pass) {
	f := Finding{Severity: Error, Object: p.server(), asked: true, blind: true, Evidence: []string{says("The attempt ended with", p.API.Detail)}}
	switch p.API.Obstacle {
	case snapshot.Absent:
		f.Code, f.NeedsAction, f.Summary = ClusterAbsent, true, "The cluster does not exist"
		f.Remedy = "check cluster_name, the region and the account. If this apply creates the cluster, take the name from its resource (aws_eks_cluster.this.id)."
	case snapshot.Undescribed:
		f.Code, f.NeedsAction, f.Summary = PermissionMissing, true, "This AWS identity may not describe the cluster"
		f.Remedy = "allow it eks:DescribeCluster."
	case snapshot.Unauthorized:
		p.unauthorized(&f)
	case snapshot.Unreachable:
		p.unreachable(&f)
	default:
		f.Code, f.Summary, f.Remedy = APINotReady, "The API server is not ready", "wait; if it lasts, look at the control plane's logs."
		if p.EKS != nil && p.EKS.Status != ekstypes.ClusterStatusActive {
			f.Summary = fmt.Sprintf("The cluster is %s", p.EKS.Status)
			f.NeedsAction = p.EKS.Status == ekstypes.ClusterStatusFailed || p.EKS.Status == ekstypes.ClusterStatusDeleting
		}
	}
	p.report(f)
	for _, name := range Names {
		p.need(name, snapshot.Source{State: snapshot.Failed, Detail: "read the cluster"}, "")
	}
}

func (p *pass) unauthorized(f *Finding) {
	f.Code, f.NeedsAction = APIUnauthorized, true
	f.Summary = fmt.Sprintf("The API server at %s does not accept these credentials", p.API.Server)
	f.Remedy = "check the token, client certificate or exec command of the kubeconfig or of the provider's kubernetes argument."
	if p.API.Principal == "" {
		return
	}
	f.Summary = fmt.Sprintf("The cluster does not know the principal %s", p.API.Principal)
	f.Evidence = append(f.Evidence, "AWS accepts the credentials, and the API server answers 401.")
	f.Remedy = "give that user or role an access entry with an access policy (aws_eks_access_entry, aws_eks_access_policy_association), and depend on them."
	if p.EKS != nil && p.EKS.AuthMode == ekstypes.AuthenticationModeConfigMap {
		f.Remedy = "add that user or role to the ConfigMap kube-system/aws-auth, or switch the cluster to access entries."
	}
}

func (p *pass) unreachable(f *Finding) {
	f.Code, f.Summary = APIUnreachable, fmt.Sprintf("The API server at %s cannot be reached", p.API.Server)
	f.Remedy = "check the address, the VPN or proxy, and that the control plane is running."
	switch {
	case p.API.Server == "":
		f.Summary, f.Remedy = "EKS cannot be asked for the cluster's endpoint", "check the network path to the EKS API, and the endpoints setting."
	case strings.Contains(p.API.Detail, "x509: "):
		f.NeedsAction, f.Remedy = true, "give the cluster's own CA (cluster_ca_certificate), or the name in its certificate (tls_server_name)."
	case p.EKS != nil && p.EKS.PrivateOnly:
		f.NeedsAction = true
		f.Evidence = append(f.Evidence, "The cluster's endpoint is private: it answers only inside its VPC and the networks connected to it.")
		f.Remedy = "run from inside the VPC, set kubernetes = { proxy_url = … } on the provider, or turn on public access. From inside, allow port 443 in the cluster's security group."
	case p.EKS != nil && len(p.EKS.PublicCIDRs) > 0:
		f.NeedsAction = true
		f.Evidence = append(f.Evidence, "The public endpoint admits only "+some(p.EKS.PublicCIDRs)+".")
		f.Remedy = "add this machine's public address to the cluster's public_access_cidrs, or connect through proxy_url."
	}
}

func checkAPI(p *pass) {
	if failing := p.API.FailingChecks.Value; len(failing) > 0 {
		p.report(Finding{
			Code: APINotReady, Severity: Error, Object: p.server(), Summary: "The API server is not ready",
			Evidence: []string{"Failing in /readyz: " + some(failing) + "."},
			Remedy:   "wait; if it lasts, look at the control plane's logs and at etcd.",
		})
	} else if p.API.FailingChecks.State == snapshot.Failed {
		p.need(API, p.API.FailingChecks.Source, "")
	}

	p.need(API, p.APIServices.All(), "APIServices")
	for _, api := range p.APIServices.Items {
		if !api.Condition("Available").True() && api.Spec.Service != nil && api.DeletionTimestamp == nil {
			p.unavailableAPI(api)
		}
	}

	p.need(API, p.CRDs.All(), "CustomResourceDefinitions")
	for _, crd := range p.CRDs.Items {
		if crd.Condition("Established").True() || crd.DeletionTimestamp != nil {
			continue
		}
		names, ref := crd.Condition("NamesAccepted"), snapshot.RefOf("CustomResourceDefinition", crd)
		_, group, _ := strings.Cut(crd.Name, ".")
		p.report(Finding{
			Code: CRDNotEstablished, Severity: Error, Object: ref, NeedsAction: names.False(), affects: []snapshot.Ref{apiGroup(group)},
			Summary:  fmt.Sprintf("The CRD %s is not established", crd.Name),
			Evidence: []string{says("Its status says", cmp.Or(names.Message, crd.Condition("Established").Message))},
			Remedy:   "if its names clash with another CRD's, rename or delete one of them: " + kubectl("describe", ref),
		})
	}
}

func apiGroup(group string) snapshot.Ref { return snapshot.Ref{Kind: "API group", Name: group} }

func (p *pass) unavailableAPI(api *snapshot.Resource) {
	available, backend, ref := api.Condition("Available"), *api.Spec.Service, snapshot.RefOf("APIService", api)
	version, group, _ := strings.Cut(api.Name, ".")
	f := Finding{
		Code: APIServiceUnavailable, Severity: Error, Object: ref,
		Summary:  fmt.Sprintf("The API %s/%s is unavailable", group, version),
		Evidence: []string{says(cmp.Or(available.Reason, "Its status says"), available.Message), "Discovery fails for every client, and namespaces cannot finish deleting."},
		Remedy:   fmt.Sprintf("bring up the pods behind Service %s, and let the control plane reach them; if they were uninstalled: %s", backend.Path(), kubectl("delete", ref)),
		about:    p.behind(backend), affects: []snapshot.Ref{apiGroup(group), workOf(backend.Namespace)},
	}
	if available.Reason == "ServiceNotFound" || available.Reason == "ServicePortError" {
		f.NeedsAction = true
		f.Remedy = fmt.Sprintf("reinstall what provided Service %s, or remove the leftover: %s", backend.Path(), kubectl("delete", ref))
	}
	p.report(f)
}

// behind returns the work of the workloads that a Service selects.
func (p *pass) behind(ref snapshot.Ref) []snapshot.Ref {
	var backends []snapshot.Ref
	if service := snapshot.Find(p.Services, ref.Namespace, ref.Name); service != nil {
		for _, w := range p.Workloads {
			if snapshot.Selects(service, w) {
				backends = append(backends, serviceOf(w.Ref))
			}
		}
	}
	return backends
}
