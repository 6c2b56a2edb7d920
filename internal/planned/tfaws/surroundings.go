package tfaws

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/check/catalog"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/planned"
	"terraform-provider-preflight/internal/tfplan"
)

// computeTypes begin the types of the resources that may bring nodes of their own.
var computeTypes = []string{
	"aws_autoscaling_group", "aws_instance", "aws_ec2_fleet", "aws_spot_", "awscc_eks_", "spotinst_", "castai_",
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// addSurroundings gives every cluster the same, since a Helm release or a script does not say which cluster it is for.
func (d *describer) addSurroundings() {
	var s planned.Surroundings
	for _, r := range d.plan.Resources {
		switch {
		case strings.HasPrefix(r.Type, "data."):
		case !r.Exists():
			s.Removals = s.Removals || hasPrefix(r.Type, "helm_", "kubernetes_", "kubectl_")
		case bringsNodes(r):
			s.OtherCompute = cmp.Or(s.OtherCompute, r.Address)
		case !hasPrefix(r.Type, "aws_"):
			d.addInstaller(r, &s)
		}
	}
	for name, role := range d.changes.Roles {
		s.CNIHasOwnRole = s.CNIHasOwnRole || (d.forPods(name) && slices.ContainsFunc(role.Attached, isCNIPolicy))
	}
	for _, plan := range d.plans {
		for _, c := range plan.Clusters {
			s.Partial = c.Partial
			c.Surroundings = s
		}
	}
}

func bringsNodes(r *tfplan.Resource) bool {
	if r.Type == "aws_cloudformation_stack" {
		body := r.Get("template_body")
		return body.Unknown() || model.ContainsAny(body.String(), "AutoScaling", "Nodegroup")
	}
	// What Karpenter needs in AWS, such as its queue or its roles, shows that it will run, though another tool may install it.
	return hasPrefix(r.Type, computeTypes...) || (catalog.HasWords(r.Address, "karpenter") && !strings.HasPrefix(r.Type, "aws_eks_"))
}

func isCNIPolicy(arn string) bool { return strings.HasSuffix(arn, "/"+model.CNIPolicy) }

// forPods reports whether a new role may be one that pods assume.
func (d *describer) forPods(role string) bool {
	trust := d.changes.Roles[role].Trust
	return trust != nil && (!trust.OK() || model.ContainsAny(*trust.Value, "Federated", model.PodIdentityServicePrincipal))
}

// addInstaller sorts a resource that may put something into a cluster, by the words in its address and in its names.
func (d *describer) addInstaller(r *tfplan.Resource, s *planned.Surroundings) {
	names := append([]string{r.Get("chart").String(), r.Get("name").String(), r.Address}, r.Commands()...)
	for i, name := range names {
		names[i] = strings.ToLower(strings.ReplaceAll(name, "_", "-"))
	}
	is := func(kind string, roles ...catalog.Role) bool {
		return slices.ContainsFunc(names, func(name string) bool { return catalog.ComponentNamed(kind, name).Has(roles...) })
	}
	isScript := r.Type == "null_resource" || r.Type == "terraform_data"
	switch {
	case is("DaemonSet", catalog.NetworkPlugin, catalog.NetworkOperator):
		s.OtherCNIs = append(s.OtherCNIs, d.stepOf(r))
	case slices.ContainsFunc(names, func(name string) bool { return catalog.HasWords(name, "karpenter") }):
		s.OtherCompute = cmp.Or(s.OtherCompute, r.Address)
	case r.Type == "preflight_coredns", isScript && slices.ContainsFunc(names, func(name string) bool {
		return strings.Contains(name, "dns")
	}):
		s.DNSRestarts = append(s.DNSRestarts, d.stepOf(r))
	case r.Type == "helm_release" && r.New() && readsMetadata(r):
		s.MetadataReaders = append(s.MetadataReaders, resourceOf(r))
	}
}

// readsMetadata reports whether a release is of the load balancer controller, and is given neither its VPC nor the node's network.
func readsMetadata(release *tfplan.Resource) bool {
	if path.Base(release.Get("chart").String()) != "aws-load-balancer-controller" || release.Get("values").Unknown() {
		return false
	}
	given := release.Get("values").Strings()
	for _, argument := range []string{"set", "set_list", "set_sensitive", "set_wo"} {
		settings := release.Get(argument)
		if settings.Unknown() && len(settings.Elements()) == 0 {
			return false
		}
		for _, setting := range settings.Elements() {
			if setting.Get("name").Unknown() {
				return false
			}
			given = append(given, setting.Get("name").String())
		}
	}
	return !model.ContainsAny(strings.Join(given, "\n"), "vpcId", "vpcTags", "aws-vpc-", "hostNetwork")
}
