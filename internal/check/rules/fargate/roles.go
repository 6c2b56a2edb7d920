package fargate

import (
	"fmt"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

func notAssumedFinding(p *check.Pass, w *model.Workload, name string, profile *model.Profile, evidence string) *check.Finding {
	f := wording.InvalidExecutionRole("of profile "+name, evidence)
	if profile != nil {
		f = wording.InvalidExecutionRole(profile.RoleARN, evidence)
	}
	f.Remedy += " Then " + wording.ReplaceRefusedPods(p, w)
	if profile != nil && check.Get(p, input.IAMRoles, profile.RoleARN).OK() && !facts.StillRefuses(p, profile, facts.RoleNotAssumed) {
		f.Evidence = append(f.Evidence, "IAM shows nothing wrong with the role now.")
		f.Remedy = wording.ReplaceRefusedPods(p, w)
	}
	return &f
}

func roleUnmapped(p *check.Pass, w *model.Workload, name string, profile *model.Profile, refusal string) *check.Finding {
	role := "the pod execution role"
	mode := ekstypes.AuthenticationMode("")
	entryRead := false
	if profile != nil {
		role = profile.RoleARN
		mode = p.EKS().AuthMode
		entryRead = facts.AccessEntryOf(p, profile, true).OK()
	}
	row := fmt.Sprintf(
		"%s in aws-auth to the user system:node:{{SessionName}} and the groups system:bootstrappers, system:nodes and system:node-proxier",
		model.WithoutPath(role))
	f := &check.Finding{
		Code:        codes.FargateRoleUnmapped,
		Object:      facts.ProfileRef(name),
		NeedsAction: true,
		Summary:     fmt.Sprintf("The cluster does not admit the nodes of Fargate profile %q", name),
	}
	evidence := "EKS maps the role when the profile is made; rewriting kube-system/aws-auth or the access entries drops that."
	const again = " If new pods are refused too, "
	m := facts.MappingOf(p, profile, true)
	switch {
	case m.InAWSAuth:
		evidence = "aws-auth has the role now."
		f.Remedy = wording.ReplaceRefusedPods(p, w) + again + "check that the row maps exactly " + row + "."
	case m.HasEntry && mode == ekstypes.AuthenticationModeApi:
		evidence = "The role has its access entry now."
		f.Remedy = wording.ReplaceRefusedPods(p, w) + again +
			"make the entry anew: it does not work for a role that was deleted and made again."
	case m.HasEntry:
		evidence = "The role has its access entry now, and no row in aws-auth."
		f.Remedy = wording.ReplaceRefusedPods(p, w) + again + "also map " + row + "."
	case mode == ekstypes.AuthenticationModeConfigMap:
		f.Remedy = "map " + row + ". Then " + wording.ReplaceRefusedPods(p, w)
	case mode == ekstypes.AuthenticationModeApi && entryRead:
		f.Remedy = "give " + role + " an access entry of type FARGATE_LINUX. Then " + wording.ReplaceRefusedPods(p, w)
	default:
		f.Remedy = "map " + row + ", or give it a FARGATE_LINUX access entry. Then " + wording.ReplaceRefusedPods(p, w)
	}
	f.Evidence = []string{refusal, evidence}
	return f
}
