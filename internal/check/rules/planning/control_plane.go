package planning

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/planned"
)

func (c *cluster) subject() subject {
	return subject{pass: c.pass, Resource: c.Resource, check: check.API}
}

func (c *cluster) checkControlPlane() {
	if c.Action == planned.Keep {
		return
	}
	s := c.subject()
	if !c.Outline {
		s.checkedArguments()
		c.checkEndpoints(s)
		c.checkAutoMode(s)
		c.checkRanges(s)
	}
	if c.Sends("version") && c.Version != "" {
		c.checkVersion(s)
	}
	if c.Sends("encryption_config") {
		c.checkEncryptionKey(s)
	}
	if c.New() {
		c.checkRole(s)
		c.checkNames(s)
		c.checkControlPlaneSubnets(s)
		c.checkSecurityGroups(s)
	}
}

func (c *cluster) checkEndpoints(s subject) {
	known := c.Knows("vpc_config.endpoint_private_access") && c.Knows("vpc_config.endpoint_public_access")
	if c.Sends("vpc_config") && known && !c.PrivateAccess && !c.PublicAccess {
		s.refuse(codes.ClusterConfigInvalid, "vpc_config has both endpoints off", "set endpoint_private_access = true.")
	}
}

func (c *cluster) checkAutoMode(s subject) {
	if !c.Sends("compute_config", "storage_config", "kubernetes_network_config") {
		return
	}
	auto := c.AutoMode
	known := c.Knows("compute_config.enabled") && c.Knows("storage_config.block_storage.enabled") &&
		c.Knows("kubernetes_network_config.elastic_load_balancing.enabled")
	if known && (auto.Compute != auto.Storage || auto.Compute != auto.LoadBalancing) {
		s.refuse(codes.ClusterConfigInvalid, "compute_config turns on only a part of Auto Mode",
			"give compute_config, storage_config.block_storage and kubernetes_network_config.elastic_load_balancing the same enabled.",
			fmt.Sprintf("Compute is %t, block storage %t and load balancing %t.", auto.Compute, auto.Storage, auto.LoadBalancing))
	}
	if auto.Compute && len(auto.NodePools) > 0 && !auto.HasNodeRole {
		s.refuse(codes.ClusterConfigInvalid, "compute_config.node_pools is set without node_role_arn",
			"set compute_config.node_role_arn, or leave node_pools out.")
	}
	if auto.Compute {
		c.requireAccessEntries(s, codes.ClusterConfigInvalid, "compute_config")
	}
}

// requireAccessEntries reports something that needs the cluster to have access entries.
func (c *cluster) requireAccessEntries(s subject, code check.Code, what string) bool {
	if c.account.EKS().AuthMode != "CONFIG_MAP" {
		return true
	}
	s.report(fault{
		code:     code,
		shared:   true,
		summary:  what + " needs access entries, and the cluster's authentication_mode is CONFIG_MAP",
		evidence: []string{"That is also the mode of a cluster that is made without access_config."},
		remedy:   `give the cluster access_config { authentication_mode = "API_AND_CONFIG_MAP" }.`,
	})
	return false
}

var minorVersion = regexp.MustCompile(`^1\.\d+$`)

func (c *cluster) checkVersion(s subject) {
	from, to := model.Minor(c.FormerVersion), model.Minor(c.Version)
	upgrade := c.Action == planned.Update && from > 0 && to > 0
	switch {
	case !minorVersion.MatchString(c.Version):
		remedy := `give a minor version as a string, such as "1.34".`
		if to > 0 {
			remedy = fmt.Sprintf(`set version = "1.%d".`, to)
		}
		s.refuse(codes.ClusterConfigInvalid, fmt.Sprintf("version is %s, which is not a minor version", c.Version), remedy)
		return
	case upgrade && to > from+1:
		s.refuse(codes.VersionSkew, fmt.Sprintf("version goes from %s to %s, and EKS upgrades one minor version at a time", c.FormerVersion,
			c.Version), fmt.Sprintf(`set version = "1.%d" and apply, and then go on.`, from+1))
		return
	case upgrade && to < from-1:
		s.refuse(codes.VersionSkew, fmt.Sprintf("version goes back from %s to %s", c.FormerVersion, c.Version),
			fmt.Sprintf(`set version = "%s". EKS may have upgraded the cluster by itself.`, c.FormerVersion))
		return
	case upgrade && to < from:
		s.report(fault{
			code:    codes.VersionSkew,
			summary: fmt.Sprintf("version goes back from %s to %s", c.FormerVersion, c.Version),
			doubt:   "EKS rolls back only a recent upgrade.",
			remedy:  fmt.Sprintf(`unless this is such a rollback, set version = "%s".`, c.FormerVersion),
		})
		return
	}
	catalogue := check.Get(c.Pass, input.EKSVersions, input.None{})
	versions := catalogue.Value.Versions
	if c.OnOutpost || !s.checks("version", catalogue.Source) || len(versions) == 0 || slices.Contains(versions, c.Version) {
		return
	}
	if upgrade && to < model.Minor(versions[0]) {
		// An old cluster has to pass through versions that new ones cannot have.
		return
	}
	nearest := versions[len(versions)-1]
	if to < model.Minor(versions[0]) {
		nearest = cmp.Or(catalogue.Value.Default, versions[0])
	}
	s.refuse(codes.ClusterConfigInvalid, fmt.Sprintf("version is %s, which EKS does not offer", c.Version),
		fmt.Sprintf(`set version = "%s".`, nearest), "EKS offers "+strings.Join(versions, ", ")+".")
	c.version, c.noVersion = "", "EKS does not offer the cluster's version"
}

func (c *cluster) checkEncryptionKey(s subject) {
	key, err := arn.Parse(c.EncryptionKey)
	region := c.Plan.Location.Region
	if err == nil && region != "" && key.Region != region {
		s.refuse(codes.ClusterConfigInvalid, "encryption_config.provider.key_arn is a key in "+key.Region,
			fmt.Sprintf("use a key in %s, the cluster's region.", region))
	}
}

func (c *cluster) checkRole(s subject) {
	if c.RoleARN == "" {
		if !c.Outline {
			s.notChecked("role", notShown)
		}
		return
	}
	if s.checkRoleAccount(codes.ClusterConfigInvalid, "role_arn", c.RoleARN) {
		s.checkTrust(codes.ClusterConfigInvalid, "role_arn", c.RoleARN, model.EKSServicePrincipal)
	}
}

// checkTrust reports a role that does not exist, or that a service may not assume with these further actions.
func (s subject) checkTrust(code check.Code, argument, role, service string, further ...string) {
	trust := check.Get(s.Pass, input.Trusts, role)
	if !s.checks("role", trust.Source) {
		return
	}
	if trust.Value == nil {
		s.refuse(code, fmt.Sprintf("%s is %s, which does not exist", argument, role), "create the role, or name another.")
		return
	}
	actions := append([]string{"sts:AssumeRole"}, further...)
	if len(facts.LackedActions(facts.StatementsFor(trust.Value.Statements, service), actions...)) > 0 {
		s.refuse(code, fmt.Sprintf("%s is %s, which does not trust %s", argument, role, service),
			fmt.Sprintf("name the role that is meant for this, or let its assume_role_policy allow %s to the Service %s.",
				strings.Join(actions, " and "), service))
	}
}

// checkNames looks for what an earlier cluster of the name has left.
func (c *cluster) checkNames(s subject) {
	if c.Name == "" {
		return
	}
	isFreed := slices.ContainsFunc(c.Plan.Clusters, func(other *planned.Cluster) bool { return other.FormerName == c.Name })
	if !isFreed && !c.Outline {
		found := check.Get(c.Pass, input.NamedClusters, c.Name)
		if s.checks("name", found.Source) && found.Value != nil {
			s.refuse(codes.NameTaken, fmt.Sprintf("name is %s, and the region already has such a cluster", c.Name),
				"choose another name, or import that cluster with an import block.")
		}
	}
	if c.LogGroup == nil {
		return
	}
	name := "/aws/eks/" + c.Name + "/cluster"
	group := subject{pass: c.pass, Resource: *c.LogGroup, check: check.API}
	exists := check.Get(c.Pass, input.LogGroupExists, name)
	if group.checks("name", exists.Source) && exists.Value {
		group.refuse(codes.NameTaken, fmt.Sprintf("name is %s, and the region already has such a log group", name),
			"import it with an import block or, if its logs are not needed, run aws logs delete-log-group --log-group-name "+
				wording.ShellQuote(name),
			"EKS makes that group again when a cluster logs after Terraform has deleted it.")
	}
}
