package planning

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/planned"
)

// stage is when a fault shows in an apply.
type stage int

const (
	// refused is a request that AWS turns down, and failsLater one that it accepts and that then does not succeed.
	refused stage = iota
	failsLater
	// unnoticed is a fault with which the apply may end green.
	unnoticed
)

// subject is a resource under review.
type subject struct {
	*pass
	planned.Resource
	check check.Name
	// afterCluster is set if the apply must make a control plane before it comes to the resource.
	afterCluster bool
}

// part returns the subject for something that belongs to the cluster.
func (c *cluster) part(r planned.Resource, name check.Name) subject {
	return subject{pass: c.pass, Resource: r, check: name, afterCluster: c.New()}
}

// fault is something wrong with an argument.
type fault struct {
	code  check.Code
	stage stage
	// summary begins with the argument's name.
	summary  string
	evidence []string
	remedy   string
	// doubt says why the fault is not confirmed, which makes it a warning.
	doubt string
	// shared is set for a cause outside the resource, which is reported once for all that have it.
	shared bool
}

// inEvidence is the doubt of a fault whose evidence says why it is not confirmed.
const inEvidence = "in the evidence"

func (s subject) report(f fault) {
	finding := check.Finding{
		Code:        f.code,
		Check:       s.check,
		Severity:    check.ErrorIf(f.doubt == ""),
		Object:      s.Ref(),
		NeedsAction: true,
		Separate:    true,
		NotACause:   true,
		Summary:     s.Address + ": " + f.summary,
		Evidence:    slices.Clone(f.evidence),
		Remedy:      f.remedy,
	}
	if f.doubt != "" && f.doubt != inEvidence {
		finding.Evidence = append(finding.Evidence, "Not confirmed: "+f.doubt)
	}
	finding.Evidence = append(finding.Evidence, s.when(f.stage))
	if f.shared {
		finding.Fold = check.Fold{Summary: f.summary, Detail: strings.Join(finding.Evidence, "\n") + f.remedy, Objects: "resources"}
	}
	s.Report(finding)
}

func (s subject) when(at stage) string {
	switch {
	case at == refused && s.afterCluster:
		return "AWS would refuse it only once the control plane exists, about 12 minutes into the apply."
	case at == refused:
		return "AWS would refuse it at once, when the apply comes to this resource."
	case at == failsLater && s.afterCluster:
		return "AWS would accept it. The apply would fail after the control plane's 12 minutes, and a wait of up to 35 more."
	case at == failsLater:
		return "AWS would accept it. The apply would fail after a wait of up to 35 minutes."
	}
	return "AWS would accept it, and the apply may end green."
}

// refuse reports an argument that AWS turns down.
func (s subject) refuse(code check.Code, summary, remedy string, evidence ...string) {
	s.report(fault{code: code, summary: summary, remedy: remedy, evidence: evidence})
}

func (s subject) checked(topic string) { s.notChecked(topic, "") }

func (s subject) notChecked(topic, why string) {
	s.Ledger = append(s.Ledger, Entry{Address: s.Address, Check: s.check, Topic: topic, Why: why})
}

// Why something is not checked: a link is lost, or a value is unknown.
const (
	notShown    = "the plan does not show it, as with a local or a dynamic block"
	notKnownYet = "it is known only during the apply"
)

// checkedArguments records the checks that need nothing but the resource's own arguments.
func (s subject) checkedArguments() {
	for _, argument := range s.Unknown {
		s.notChecked(argument, notKnownYet)
	}
	if len(s.Unknown) == 0 {
		s.checked("arguments")
	} else {
		s.checked("known arguments")
	}
}

// has reports whether all the sources were read, and records the topic as not checked if one was not.
func (s subject) has(topic string, sources ...input.Source) bool {
	for _, source := range sources {
		if !source.OK() {
			s.notChecked(topic, s.why(source))
			return false
		}
	}
	return true
}

// checks is has for the last inputs of a topic, which is then recorded as checked.
func (s subject) checks(topic string, sources ...input.Source) bool {
	if !s.has(topic, sources...) {
		return false
	}
	s.checked(topic)
	return true
}

func (p *pass) why(source input.Source) string {
	action, _, _ := strings.Cut(source.Detail, ": ")
	switch source.State {
	case input.Forbidden:
		return action + " is denied"
	case input.Failed:
		return action + " failed"
	}
	return cmp.Or(source.Detail, p.NoAccount, "AWS was not asked")
}

// ofOtherAccount reports whether an ARN is known to be of another account than the plan's.
func (p *pass) ofOtherAccount(text string) bool {
	parsed, err := arn.Parse(text)
	return err == nil && parsed.AccountID != "" && p.Plan.Location.Account != "" && parsed.AccountID != p.Plan.Location.Account
}

// checkRoleAccount reports whether a role is one that the account can pass to EKS.
func (s subject) checkRoleAccount(code check.Code, argument, role string) bool {
	if !s.ofOtherAccount(role) {
		return true
	}
	s.refuse(code, argument+" is a role of another account", fmt.Sprintf("use a role of account %s.", s.Plan.Location.Account),
		fmt.Sprintf("It is %s, and no role can be passed to EKS across accounts.", role))
	return false
}

// checkNameIsFree reports a new resource whose name a cluster already has, unless the apply first deletes what has it.
func (c *cluster) checkNameIsFree(s subject, names *input.Lookup[string, []string], argument, name string, freed bool) {
	if c.New() || s.Outline || s.Action != planned.Create || name == "" || c.Name == "" || freed {
		return
	}
	taken := check.Get(c.Pass, names, c.Name)
	if s.checks("name", taken.Source) && slices.Contains(taken.Value, name) {
		s.refuse(codes.NameTaken, fmt.Sprintf("%s is %s, which cluster %s already has", argument, name, c.Name),
			"import what is there with an import block, or delete it first.")
	}
}
