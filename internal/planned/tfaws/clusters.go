package tfaws

import (
	"cmp"
	"slices"

	"terraform-provider-preflight/internal/planned"
	"terraform-provider-preflight/internal/tfplan"
)

func (d *describer) addClusters() {
	for _, r := range d.plan.OfType(clusters.Type) {
		d.clusters[r] = d.clusterOf(r)
		plan := d.planFor(r, true)
		plan.Clusters = append(plan.Clusters, d.clusters[r])
	}
}

func (d *describer) clusterOf(r *tfplan.Resource) *planned.Cluster {
	c := &planned.Cluster{Resource: resourceOf(r), FormerName: r.Before("name").String(), FormerVersion: r.Before("version").String()}
	if !r.Exists() {
		c.Name = c.FormerName
		return c
	}
	args := arguments{r, &c.Resource}
	c.Name = args.get("name").String()
	c.Version = args.computed("version").String()
	c.RoleARN = d.roleOf(r, r.Get("role_arn"))
	c.VPC = r.Get("vpc_config", "vpc_id").String()
	c.Subnets = d.subnetsOf(r.Get("vpc_config", "subnet_ids"))
	c.Subnets.AtLeast = 2
	if ids, exact := d.idsOf(r.Get("vpc_config", "security_group_ids"), securityGroups); exact {
		c.SecurityGroups = ids
	}

	c.PrivateAccess = args.get("vpc_config", "endpoint_private_access").Bool()
	c.PublicAccess = args.get("vpc_config", "endpoint_public_access").Bool()
	if cidrs := r.Get("vpc_config", "public_access_cidrs"); !cidrs.Unknown() {
		c.PublicCIDRs = cidrs.Strings()
	}
	c.IPv6 = args.computed("kubernetes_network_config", "ip_family").String() == "ipv6"
	c.ServiceCIDR = args.computed("kubernetes_network_config", "service_ipv4_cidr").String()
	c.RemoteNodes = args.get("remote_network_config", "remote_node_networks", "cidrs").Strings()
	c.RemotePods = args.get("remote_network_config", "remote_pod_networks", "cidrs").Strings()
	c.OnOutpost = len(r.Get("outpost_config").Elements()) > 0

	c.AuthMode = args.computed("access_config", "authentication_mode").String()
	c.CreatorIsAdmin = r.Get("access_config", "bootstrap_cluster_creator_admin_permissions").Bool()
	if len(r.Get("access_config").Elements()) == 0 && r.New() {
		c.AuthMode = "CONFIG_MAP"
	}
	c.EncryptionKey = r.Get("encryption_config", "provider", "key_arn").String()
	bootstrap := args.get("bootstrap_self_managed_addons")
	c.WithoutDefaultAddons = !bootstrap.Bool() && !bootstrap.Null() && !bootstrap.Unknown()
	c.AutoMode = planned.AutoMode{
		Compute:       args.computed("compute_config", "enabled").Bool(),
		LoadBalancing: args.computed("kubernetes_network_config", "elastic_load_balancing", "enabled").Bool(),
		Storage:       args.computed("storage_config", "block_storage", "enabled").Bool(),
		NodePools:     r.Get("compute_config", "node_pools").Strings(),
		HasNodeRole:   isSet(r.Get("compute_config", "node_role_arn")),
	}
	c.LogGroup = d.logGroupOf(c.Name)
	return c
}

// logGroupOf returns the log group that the apply makes for a cluster's control plane, or nil.
func (d *describer) logGroupOf(cluster string) *planned.Resource {
	var made *planned.Resource
	for _, r := range d.changed("aws_cloudwatch_log_group") {
		switch {
		case present(r, "name").String() != "/aws/eks/"+cluster+"/cluster":
		case r.Action == tfplan.Create:
			made = new(resourceOf(r))
		default:
			return nil
		}
	}
	return made
}

// clusterFor returns the cluster that a resource belongs to. It adds one that the plan only names.
func (d *describer) clusterFor(r *tfplan.Resource) *planned.Cluster {
	value := present(r, "cluster_name")
	name := value.String()
	if value.Unknown() {
		if linked := d.linkedOrOnly(value, clusters); linked != nil {
			return d.clusters[linked]
		}
		for _, c := range d.clusters {
			c.Partial = cmp.Or(c.Partial, "the plan does not show the cluster of "+r.Address)
		}
	}
	own := d.planFor(r, false)
	var named []*planned.Cluster
	for _, plan := range d.plans {
		// This provider's resources have a provider block of their own, which the plan cannot compare with the cluster's.
		if plan == own || r.Type == ownProfileType || r.Type == ownProfilesType {
			named = append(named, plan.Clusters...)
		}
	}
	named = slices.DeleteFunc(named, func(c *planned.Cluster) bool { return name == "" || (c.Name != name && c.FormerName != name) })
	if len(named) > 0 {
		return named[max(0, slices.IndexFunc(named, func(c *planned.Cluster) bool { return c.Exists() == r.Exists() }))]
	}
	c := &planned.Cluster{Name: name}
	c.Partial = "the cluster is not in the plan"
	plan := d.planFor(r, true)
	plan.Clusters = append(plan.Clusters, c)
	return c
}
