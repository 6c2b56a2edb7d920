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
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/planned"
)

func (c *cluster) checkAccess() {
	for _, entry := range c.AccessEntries {
		if entry.Action == planned.Keep || !entry.Exists() {
			continue
		}
		s := c.part(entry.Resource, check.API)
		s.checkedArguments()
		if c.requireAccessEntries(s, codes.AccessEntryInvalid, "principal_arn") {
			s.checkEntryArguments(entry)
			c.checkEntryIsFree(s, entry)
		}
	}
	for _, policy := range c.AccessPolicies {
		if policy.New() {
			c.checkAccessPolicy(policy)
		}
	}
}

var reservedName = regexp.MustCompile(`^(system|eks|aws|amazon|iam):`)

// isForNodes reports whether EKS gives an entry its user name and groups.
func isForNodes(entryType string) bool { return entryType != "" && entryType != "STANDARD" }

func (s subject) checkEntryArguments(entry *planned.AccessEntry) {
	invalid := func(summary, remedy string) { s.refuse(codes.AccessEntryInvalid, summary, remedy) }
	forNodes := isForNodes(entry.EntryType)
	switch principal := "principal_arn is " + entry.Principal; {
	case !entry.New() || entry.Principal == "":
	case strings.Contains(entry.Principal, ":role/aws-service-role/"):
		invalid(principal+", a service-linked role", "leave it out: such a role can have no access entry of your making.")
	case strings.Contains(entry.Principal, ":assumed-role/"):
		invalid(principal+", a session", "name its role: issuer_arn of the data source aws_iam_session_context.")
	case forNodes && !strings.Contains(entry.Principal, ":role/"):
		invalid(fmt.Sprintf("%s, and an entry of type %s takes only a role", principal, entry.EntryType),
			`name the nodes' role, or set type = "STANDARD".`)
	case forNodes && s.ofOtherAccount(entry.Principal):
		invalid(fmt.Sprintf("%s, and an entry of type %s takes no role of another account", principal, entry.EntryType),
			fmt.Sprintf("name a role of account %s.", s.Plan.Location.Account))
	}
	hasGroups := entry.Sends("kubernetes_groups") && len(entry.Groups) > 0
	hasUsername := entry.Sends("user_name") && entry.Username != ""
	switch {
	case forNodes && hasGroups:
		invalid("kubernetes_groups is set on an entry of type "+entry.EntryType, "leave it out. EKS gives nodes their groups.")
	case forNodes && hasUsername:
		invalid("user_name is set on an entry of type "+entry.EntryType, "leave it out. EKS gives nodes their names.")
	case hasUsername && reservedName.MatchString(entry.Username):
		invalid(fmt.Sprintf("user_name is %s, whose prefix EKS reserves", entry.Username), "leave it out, or drop the prefix.")
	}
	if i := slices.IndexFunc(entry.Groups, reservedName.MatchString); hasGroups && !forNodes && i >= 0 {
		remedy := "use a group of your own, and bind a role to it."
		if entry.Groups[i] == "system:masters" {
			remedy = "leave it out, and add an aws_eks_access_policy_association of AmazonEKSClusterAdminPolicy."
		}
		invalid(fmt.Sprintf("kubernetes_groups has %s, whose prefix EKS reserves", entry.Groups[i]), remedy)
	}
}

// entryOf returns the first entry that a principal has after the apply, or nil.
func (c *cluster) entryOf(principal string) *planned.AccessEntry {
	i := slices.IndexFunc(c.AccessEntries, func(e *planned.AccessEntry) bool {
		return principal != "" && e.Principal == principal && e.Exists()
	})
	if i < 0 {
		return nil
	}
	return c.AccessEntries[i]
}

// checkEntryIsFree reports a principal that has an entry already: from the plan, from EKS itself, or in the cluster.
func (c *cluster) checkEntryIsFree(s subject, entry *planned.AccessEntry) {
	if !entry.New() || entry.Principal == "" {
		return
	}
	taken := func(how, remedy string, evidence ...string) {
		s.refuse(codes.AccessEntryInvalid, fmt.Sprintf("principal_arn is %s, %s", entry.Principal, how), remedy, evidence...)
	}
	hasRole := func(g *planned.NodeGroup) bool {
		return g.RoleARN == entry.Principal && g.New() && entry.WaitsFor(g.Resource)
	}
	isFreed := slices.ContainsFunc(c.AccessEntries, func(e *planned.AccessEntry) bool { return e.FormerPrincipal == entry.Principal })
	switch first, group := c.entryOf(entry.Principal), slices.IndexFunc(c.NodeGroups, hasRole); {
	case first != entry:
		taken("as is that of "+first.Address, "keep one of the two. In terraform-aws-modules/eks, "+
			"enable_cluster_creator_admin_permissions makes an entry for whoever runs Terraform.")
	case group >= 0:
		taken("for which EKS makes an entry with "+c.NodeGroups[group].Address, "leave this entry out.")
	case c.New() && c.CreatorIsAdmin && c.Plan.Location.Caller == "":
		s.notChecked("principal against the cluster's creator", cmp.Or(c.NoAccount, "the creator is not known"))
	case c.New() && c.CreatorIsAdmin && isSameIdentity(entry.Principal, c.Plan.Location.Caller):
		taken("for which EKS makes an entry as the cluster's creator",
			"set bootstrap_cluster_creator_admin_permissions = false on the cluster, or leave this entry out.",
			"That holds if the identity that plans is the one that applies.")
	case !c.New() && !isFreed && c.Name != "" && !c.Sends("access_config"):
		principals := check.Get(c.Pass, input.AccessPrincipals, c.Name)
		if s.checks("principal", principals.Source) && slices.Contains(principals.Value, entry.Principal) {
			taken("which has an entry already",
				fmt.Sprintf(`import it with an import block, whose id is "%s:%s".`, c.Name, entry.Principal))
		}
	}
}

// isSameIdentity takes a caller's ARN, which for a role is that of a session and has no path.
func isSameIdentity(principal, caller string) bool {
	parsed, err := arn.Parse(caller)
	if session, ok := strings.CutPrefix(parsed.Resource, "assumed-role/"); err == nil && ok {
		role, _, _ := strings.Cut(session, "/")
		parsed.Service, parsed.Resource = "iam", "role/"+role
	}
	return model.WithoutPath(principal) == model.WithoutPath(parsed.String())
}

func (c *cluster) checkAccessPolicy(policy *planned.AccessPolicy) {
	s := c.part(policy.Resource, check.API)
	s.checkedArguments()
	invalid := func(summary, remedy string) { s.refuse(codes.AccessEntryInvalid, summary, remedy) }
	parsed, _ := arn.Parse(policy.PolicyARN)
	isAccessPolicy := parsed.Service == "eks" && strings.HasPrefix(parsed.Resource, "cluster-access-policy/")
	prefix := fmt.Sprintf("arn:%s:eks::aws:cluster-access-policy/", c.partition())
	switch {
	case policy.PolicyARN == "":
	case !isAccessPolicy:
		invalid(fmt.Sprintf("policy_arn is %s, which is not an access policy of EKS", policy.PolicyARN),
			fmt.Sprintf("name one such as %sAmazonEKSViewPolicy. IAM's policies do not apply here.", prefix))
	case c.Plan.Location.Caller != "" && parsed.Partition != c.partition():
		invalid("policy_arn is of the partition "+parsed.Partition,
			fmt.Sprintf(`set policy_arn = "%s%s".`, prefix, model.RoleName(parsed.Resource)))
	}
	switch {
	case !policy.Knows("access_scope"):
	case policy.ScopeType == "cluster" && len(policy.Namespaces) > 0:
		invalid("access_scope has namespaces, and its type is cluster", `set type = "namespace", or leave the namespaces out.`)
	case policy.ScopeType == "namespace" && len(policy.Namespaces) == 0:
		invalid("access_scope has no namespaces, and its type is namespace", `list them, or set type = "cluster".`)
	}
	// Auto Mode's nodes have an entry of type EC2, which takes a policy.
	if entry := c.entryOf(policy.Principal); entry != nil && isForNodes(entry.EntryType) && entry.EntryType != "EC2" {
		invalid("principal_arn has an entry of type "+entry.EntryType+", which takes no access policy", "leave the association out.")
	}
}
