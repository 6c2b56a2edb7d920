package planning

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/planned"
)

func (c *cluster) checkProfile(profile *planned.Profile) {
	s := c.part(profile.Resource, check.Fargate)
	if !profile.Exists() {
		return
	}
	if profile.Sends("selector", "selectors") {
		s.checkedArguments()
		c.checkProfileName(s, profile)
		s.checkSelectors(profile)
	}
	if profile.Sends("pod_execution_role_arn") || c.losesPolicy(profile.RoleARN) {
		c.checkExecutionRole(s, profile.RoleARN)
	}
	if profile.Sends("subnet_ids") || c.Plan.Changes.CutsRoutes || c.Sends("vpc_config") {
		c.checkProfileSubnets(s, profile.Subnets)
	}
}

var profileName = regexp.MustCompile(`^[\pL\d][\pL\d_-]*$`)

func (c *cluster) checkProfileName(s subject, profile *planned.Profile) {
	name := profile.Name
	if name != "" && (!profileName.MatchString(name) || strings.HasPrefix(name, "eks-")) {
		s.refuse(codes.FargateProfileInvalid, fmt.Sprintf("fargate_profile_name is %s, which EKS does not allow", name),
			"use letters, digits, hyphens and underscores. Begin with a letter or a digit, and not with eks-.")
	}
	freed := slices.ContainsFunc(c.Profiles, func(other *planned.Profile) bool { return slices.Contains(other.FormerNames, name) })
	// This provider's resource takes over a profile that an interrupted apply has left.
	c.checkNameIsFree(s, input.ProfileNames, "fargate_profile_name", name, freed || !strings.HasPrefix(profile.Type, "aws_"))
}

// maxSelectors is EKS's limit on those of a profile, and on the labels of each.
const maxSelectors = 5

var wildcards = strings.NewReplacer("*", "x", "?", "x")

func (s subject) checkSelectors(profile *planned.Profile) {
	if !profile.Packed && len(profile.Selectors) > maxSelectors {
		s.refuse(codes.FargateProfileInvalid, fmt.Sprintf("selector is given %d times, and a profile takes %d", len(profile.Selectors),
			maxSelectors), "use wildcards or a second profile, or let preflight_fargate_profiles spread them.")
	}
	for _, selector := range profile.Selectors {
		if len(validation.IsDNS1123Label(wildcards.Replace(selector.Namespace))) > 0 {
			s.refuse(codes.FargateProfileInvalid,
				fmt.Sprintf("selector has the namespace %s, which is not the name of one", selector.Namespace),
				"use lower-case letters, digits and hyphens, with * and ? as wildcards.")
		}
		if len(selector.Labels) > maxSelectors {
			s.refuse(codes.FargateProfileInvalid, fmt.Sprintf("selector has %d labels for the namespace %s", len(selector.Labels),
				selector.Namespace), fmt.Sprintf("keep at most %d.", maxSelectors))
		}
		for _, key := range slices.Sorted(maps.Keys(selector.Labels)) {
			if len(validation.IsQualifiedName(wildcards.Replace(key))) > 0 {
				s.refuse(codes.FargateProfileInvalid, fmt.Sprintf("selector has the label %s, which Kubernetes does not allow", key),
					qualifiedNameRemedy)
			}
		}
	}
}

func (c *cluster) checkExecutionRole(s subject, arn string) {
	const argument = "pod_execution_role_arn"
	if arn == "" {
		s.notChecked("role", notShown)
		return
	}
	role := check.Get(c.Pass, input.IAMRoles, arn)
	if !s.checkRoleAccount(codes.FargateRoleInvalid, argument, arn) || !s.checks("role", role.Source) {
		return
	}
	if role.Value != nil {
		s.lacked(role.Value.Permissions, model.ExecutionActions)
	}
	audit := c.account.AuditProfile(nil, arn).Role
	if !audit.Invalid() {
		return
	}
	at := unnoticed
	if s.New() && (audit.NoSuchRole || audit.Untrusting) {
		at = refused
	}
	found := wording.AuditedExecutionRole(c.account, arn, audit)
	s.report(fault{
		code:     found.Code,
		stage:    at,
		shared:   true,
		summary:  fmt.Sprintf("%s is %s, which Fargate cannot use", argument, arn),
		evidence: found.Evidence,
		remedy:   found.Remedy,
	})
}

// profileSubnetFaults are what the rule for a live profile can find of a subnet.
var profileSubnetFaults = []profileSubnetFault{
	{code: codes.FargateSubnetWrongVPC, severity: check.Error, refused: true},
	{code: codes.FargateSubnetPublic, severity: check.Error, refused: true, ofRoutes: true},
	{code: codes.FargateSubnetExhausted, severity: check.Error},
	{code: codes.FargateSubnetNoEgress, severity: check.Error, ofRoutes: true},
	{code: codes.FargateSubnetNoEgress, severity: check.Warning, ofRoutes: true},
}

type profileSubnetFault struct {
	code     check.Code
	severity check.Severity
	// refused is set if EKS makes no profile on such a subnet.
	refused, ofRoutes bool
}

func (c *cluster) checkProfileSubnets(s subject, subnets planned.Subnets) {
	if len(subnets.Choices) == 0 && !subnets.Lost {
		// A profile without subnet_ids gets the cluster's private ones.
		s.notChecked("subnets", "EKS chooses them")
		return
	}
	if !s.hasSubnets(subnets) {
		return
	}
	c.checkVPC(s, unnoticed)
	routed := s.hasRoutes(c.account, subnets)
	blamed := false
	for _, kind := range profileSubnetFaults {
		blame := s.blame
		if kind.ofRoutes {
			blame = s.blameRoutes
		}
		faulty := func(id string) bool { return c.profileSubnetFinding(id, kind) != nil }
		if blame(subnets, faulty, func(ids []string) fault { return c.describeProfileSubnets(s, kind, ids) }) {
			blamed = true
		}
	}
	if routed && !blamed && len(subnets.Shown()) > 0 {
		s.checked("routes")
	}
	if s.New() {
		s.checkACLs(c.account, subnets, unnoticed)
	}
}

func (c *cluster) describeProfileSubnets(s subject, kind profileSubnetFault, ids []string) fault {
	found := c.profileSubnetFinding(ids[0], kind)
	f := fault{
		code:     kind.code,
		stage:    unnoticed,
		summary:  fmt.Sprintf("subnet_ids has %s, where Fargate cannot run pods", wording.List(ids)),
		evidence: append([]string{found.Summary + "."}, found.Evidence...),
		remedy:   found.Remedy,
	}
	if kind.refused && s.Sends("subnet_ids") {
		f.stage = refused
	}
	if kind.severity != check.Error {
		f.summary = fmt.Sprintf("subnet_ids has %s, where Fargate may not run pods", wording.List(ids))
		f.doubt = inEvidence
	}
	return f
}

// profileSubnetFinding returns nil if the subnet has no such fault.
func (c *cluster) profileSubnetFinding(id string, kind profileSubnetFault) *check.Finding {
	subnet := check.Get(c.Pass, input.Subnets, id)
	if !subnet.OK() || (subnet.Value != nil && subnet.Value.VPC == "") {
		return nil
	}
	vpc := c.account.EKS().VPC
	if vpc == "" && subnet.Value != nil {
		vpc = subnet.Value.VPC
	}
	audit := c.account.AuditSubnet(id, subnet.Value, vpc, c.Plan.Location.Account)
	findings := wording.FargateSubnetFindings(c.account, audit, vpc)
	i := slices.IndexFunc(findings, func(f check.Finding) bool { return f.Code == kind.code && f.Severity == kind.severity })
	if i < 0 {
		return nil
	}
	return &findings[i]
}
