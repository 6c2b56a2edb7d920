package check

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/miekg/dns"
	"k8s.io/apimachinery/pkg/labels"

	"terraform-provider-preflight/internal/glob"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/condition"
	"terraform-provider-preflight/internal/model/dryrun"
)

// Name is a check: a group of codes that users select together.
type Name string

// The checks.
const (
	API       Name = "api"
	Nodes     Name = "nodes"
	DNS       Name = "dns"
	Network   Name = "network"
	Fargate   Name = "fargate"
	Workloads Name = "workloads"
	Admission Name = "admission"
	OpenShift Name = "openshift"
)

// Names lists the checks in the order of reports.
var Names = []Name{API, Nodes, DNS, Network, Fargate, Workloads, Admission, OpenShift}

// Selection says what healthy means. The zero value is the default.
type Selection struct {
	// Checks is all of them when empty.
	Checks     []Name
	Namespaces []string
	// Ignore holds "code", "code:name" or "code:namespace/name", with wildcards.
	Ignore       []string
	Strict       bool
	MinNodes     int
	NodeSelector labels.Selector
	Resolve      []string
	WaitFor      []condition.Spec
	// Releases are Helm's. With one, no namespace is in scope by default.
	Releases []model.Ref
	CanI     []model.Access
	DryRun   []dryrun.Object
	// Deletions are those that a teardown waits for. Each is an error, with what holds it.
	Deletions []model.AwaitedDeletion
	// UpgradeTo is a minor version, such as 1.34, of which each unmet precondition is an error.
	UpgradeTo string
	// Probe is nil unless traffic is to be tested with pods of our own.
	Probe *Probe
	// DNSWorkload overrides the search for cluster DNS.
	DNSWorkload model.Ref

	// Thorough also reads what can only give warnings, which a wait has no use for.
	Thorough bool
	// SkipQueries sends no DNS query and tests no webhook, for a caller that has no use for pod health.
	SkipQueries bool
	// CommandLine words fixes with flags in place of Terraform's arguments.
	CommandLine bool
	// Repairing is set within a repair of CoreDNS, whose fixes must not ask for one.
	Repairing bool
	// MovesDNS is set if that repair is to change where CoreDNS runs, so that compute which is being created matters.
	MovesDNS bool
}

// Probe is the arguments of a probe block. Each may be left out.
type Probe struct {
	Namespace, Image string
	// GroupBy is the key of a node label.
	GroupBy string
	Targets []model.Target
	// Implicit is set for the probe that a wait runs unasked. It never runs on Fargate, and is no failure where it cannot run.
	Implicit bool
}

// ProbeRequested reports whether the user asked for a probe.
func (s *Selection) ProbeRequested() bool { return s.Probe != nil && !s.Probe.Implicit }

// NamesObjects reports whether the user asked for objects, which may be of any kind.
func (s *Selection) NamesObjects() bool { return len(s.WaitFor)+len(s.Releases)+len(s.DryRun) > 0 }

// Selects reports whether a check runs. An argument that only one check can honour selects it too.
func (s *Selection) Selects(name Name) bool { return len(s.Checks) == 0 || s.names(name) }

// names reports whether a check was asked for, and is not just one of the default.
func (s *Selection) names(name Name) bool {
	if slices.Contains(s.Checks, name) {
		return true
	}
	switch name {
	case DNS:
		return len(s.Resolve) > 0
	case Nodes:
		return s.MinNodes > 0 || s.UpgradeTo != ""
	case Network:
		return s.ProbeRequested()
	}
	return false
}

// Argument spells one of Terraform's arguments as the reader would write it.
func (s *Selection) Argument(name string) string {
	return s.Either(name, "--"+strings.ReplaceAll(name, "_", "-"))
}

// Either picks the reader's form of a phrase that differs by more than an argument's spelling.
func (s *Selection) Either(terraform, commandLine string) string {
	if s.CommandLine {
		return commandLine
	}
	return terraform
}

// ValidateName checks one element of checks.
func ValidateName(name string) error {
	if !slices.Contains(Names, Name(name)) {
		names := make([]string, len(Names))
		for i, check := range Names {
			names[i] = string(check)
		}
		return fmt.Errorf("%q is not a check; the checks are %s", name, strings.Join(names, ", "))
	}
	return nil
}

var namespacePattern = regexp.MustCompile(`^[a-z0-9*?]([-a-z0-9*?]{0,61}[a-z0-9*?])?$`)

// ValidateNamespace checks one element of namespaces.
func ValidateNamespace(pattern string) error {
	if !namespacePattern.MatchString(pattern) {
		return fmt.Errorf("%q is not a namespace: use lower-case letters, digits and hyphens, with * and ? as wildcards", pattern)
	}
	return nil
}

// ValidateIgnore checks one element of ignore. A code that matches nothing is a
// typing mistake, and would ignore nothing in silence.
func (s *RuleSet) ValidateIgnore(rule string) error {
	code, object, scoped := strings.Cut(rule, ":")
	if !slices.ContainsFunc(s.Entries, func(e Entry) bool { return glob.Match(code, string(e.Code)) }) {
		return fmt.Errorf("%q is not a finding code; the findings guide lists them", code)
	}
	parts := strings.Split(object, "/")
	if scoped && (len(parts) > 2 || slices.Contains(parts, "")) {
		return fmt.Errorf("%q is not code, code:name or code:namespace/name", rule)
	}
	return nil
}

// ValidateHostname checks one element of resolve.
func ValidateHostname(name string) error {
	_, ok := dns.IsDomainName(name)
	if !ok || strings.ContainsAny(name, " /:\t\n\\") {
		return fmt.Errorf("%q is not a DNS name", name)
	}
	return nil
}

var minorVersion = regexp.MustCompile(`^v?1\.\d{1,3}$`)

// ValidateMinorVersion checks upgrade_to.
func ValidateMinorVersion(version string) error {
	if !minorVersion.MatchString(version) {
		return fmt.Errorf(`%q is not a minor version of Kubernetes, such as "1.34"`, version)
	}
	return nil
}

// ValidateImage checks a probe's image. The runtime says what else is wrong with one.
func ValidateImage(image string) error {
	if image == "" || strings.ContainsFunc(image, unicode.IsSpace) {
		return fmt.Errorf("%q is not the name of an image", image)
	}
	return nil
}

// ParseServiceAccount reads "namespace/name", "namespace:name", the account's
// user name, or a bare name in the given namespace.
func ParseServiceAccount(s, namespace string) (model.Ref, error) {
	parts := strings.Split(strings.ReplaceAll(strings.TrimPrefix(s, "system:serviceaccount:"), ":", "/"), "/")
	if len(parts) == 1 {
		parts = []string{namespace, parts[0]}
	}
	if len(parts) != 2 || slices.Contains(parts, "") {
		return model.Ref{}, errors.New(`write the service account as "namespace/name", or give namespace with a bare name`)
	}
	return model.Ref{Kind: "ServiceAccount", Namespace: parts[0], Name: parts[1]}, nil
}

func (s *Selection) ignores(f *Finding) bool {
	covered := func(ref model.Ref) bool {
		return slices.ContainsFunc(s.Ignore, func(rule string) bool {
			code, object, scoped := strings.Cut(rule, ":")
			name := ref.Name
			if strings.Contains(object, "/") {
				name = ref.Namespace + "/" + ref.Name
			}
			return glob.Match(code, string(f.Code)) && (!scoped || glob.Match(object, name))
		})
	}
	if covered(f.Object) && !slices.Contains(f.Members, f.Object) {
		return true
	}
	// A finding that stands for several objects is ignored only if they all are.
	return len(f.Members) > 0 && !slices.ContainsFunc(f.Members, func(ref model.Ref) bool { return !covered(ref) })
}
