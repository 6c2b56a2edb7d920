package cli

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/rules"
	"terraform-provider-preflight/internal/manifest"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/condition"
	"terraform-provider-preflight/internal/model/dryrun"
)

// selectionFlags are the provider's selection arguments, with hyphens.
type selectionFlags struct {
	check.Selection
	checks, waitFor, canI []string
	dryRun, releases      []string
	nodeSelector          string
	allNamespaces         bool
}

func addSelectionFlags(cmd *cobra.Command) *selectionFlags {
	s, flags := &selectionFlags{}, cmd.Flags()
	flags.StringSliceVar(&s.checks, "checks", nil,
		"`names` of the checks to run: api, nodes, dns, network, fargate, workloads, admission, openshift (default: all that apply)")
	flags.StringSliceVarP(&s.Namespaces, "namespaces", "n", nil,
		"`names` of the namespaces whose workloads count, with * and ? (default: kube-system, and openshift-* on OpenShift; "+
			"none with --release)")
	flags.BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "count the workloads of every namespace")
	cmd.MarkFlagsMutuallyExclusive("namespaces", "all-namespaces")
	// kubectl's spelling.
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "namespace" {
			return "namespaces"
		}
		return pflag.NormalizedName(name)
	})
	flags.StringSliceVar(&s.Ignore, "ignore", nil, "`findings` to make warnings of: code, code:name or code:namespace/name, with * and ?")
	flags.BoolVar(&s.Strict, "strict", false, "make workload_degraded and node_not_ready always block")
	flags.IntVar(&s.MinNodes, "min-nodes", 0,
		"`number` of nodes that must be ready for pods; Fargate nodes and tainted control planes do not count")
	flags.StringVar(&s.nodeSelector, "node-selector", "", "label `selector` of the nodes that count for --min-nodes")
	flags.StringVar(&s.UpgradeTo, "upgrade-to", "",
		"minor `version` of Kubernetes, such as 1.35: what would break or block that upgrade is an error")
	flags.StringSliceVar(&s.Resolve, "resolve", nil, "`names` that cluster DNS must answer")
	flags.StringArrayVar(&s.waitFor, "wait-for", nil,
		"objects that must be ready, as the `pairs` of a wait_for block: api_version=apps/v1,kind=Deployment,namespace=web,name=api "+
			"(repeatable)")
	flags.StringSliceVar(&s.releases, "release", nil, "Helm releases, as `NAMESPACE/NAME`, whose objects must all be ready")
	flags.StringArrayVar(&s.canI, "can-i", nil,
		"a permission that must be granted, as the `pairs` of a can_i block: verb=list,resource=pods,service_account=web/api (repeatable)")
	flags.StringArrayVar(&s.dryRun, "dry-run", nil,
		"YAML or JSON `file` of objects that the API server must accept in a server-side dry run (repeatable)")
	return s
}

// parse validates the flags, and names the one that is wrong.
func (s *selectionFlags) parse() (check.Selection, error) {
	selection := s.Selection
	if selection.CommandLine = true; s.allNamespaces {
		selection.Namespaces = []string{"*"}
	}
	for _, list := range []struct {
		flag   string
		values []string
		take   func(string) error
	}{
		{"checks", s.checks, func(name string) error {
			selection.Checks = append(selection.Checks, check.Name(name))
			return check.ValidateName(name)
		}},
		{"namespaces", s.Namespaces, check.ValidateNamespace},
		{"ignore", s.Ignore, rules.All().ValidateIgnore},
		{"resolve", s.Resolve, check.ValidateHostname},
		{"upgrade-to", strings.Fields(s.UpgradeTo), check.ValidateMinorVersion},
		{"node-selector", []string{s.nodeSelector}, func(text string) (err error) {
			selection.NodeSelector, err = labels.Parse(text)
			return err
		}},
		{"wait-for", s.waitFor, func(text string) error {
			spec, err := parseWaitFor(text)
			selection.WaitFor = append(selection.WaitFor, spec)
			return err
		}},
		{"release", s.releases, func(text string) error {
			release, err := model.ParseRelease(text)
			selection.Releases = append(selection.Releases, release)
			return err
		}},
		{"can-i", s.canI, func(text string) error {
			access, err := parseCanI(text)
			selection.CanI = append(selection.CanI, access)
			return err
		}},
		{"dry-run", s.dryRun, func(path string) error {
			objects, err := readManifest(path)
			selection.DryRun = append(selection.DryRun, objects...)
			return err
		}},
	} {
		for _, value := range list.values {
			if err := list.take(value); err != nil {
				return selection, fmt.Errorf("--%s: %w", list.flag, err)
			}
		}
	}
	if s.MinNodes < 0 {
		return selection, errors.New("--min-nodes must not be negative")
	}
	return selection, nil
}

func readManifest(path string) ([]dryrun.Object, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return manifest.Read(path, file)
}

// field is one key of a flag's pairs, and where its value goes.
type field struct {
	key   string
	value *string
	// commas says that the value may hold some: a selector, or an expression.
	commas bool
}

var pairKey = regexp.MustCompile(`^([a-z_-]+)=`)

// parsePairs reads "key=value,key=value".
func parsePairs(text string, fields ...field) error {
	var current *field
	for part := range strings.SplitSeq(text, ",") {
		i := -1
		m := pairKey.FindStringSubmatch(part)
		if m != nil {
			i = slices.IndexFunc(fields, func(f field) bool { return f.key == strings.ReplaceAll(m[1], "-", "_") && *f.value == "" })
		}
		switch {
		case i >= 0:
			current = &fields[i]
			*current.value = part[len(m[0]):]
		case current != nil && current.commas:
			*current.value += "," + part
		default:
			keys := make([]string, len(fields))
			for i, f := range fields {
				keys[i] = f.key
			}
			return fmt.Errorf("%q is not key=value with one of the keys %s, each at most once", part, strings.Join(keys, ", "))
		}
	}
	return nil
}

func parseWaitFor(text string) (condition.Spec, error) {
	var s condition.Spec
	var count, absent string
	err := parsePairs(text,
		field{key: "api_version", value: &s.APIVersion}, field{key: "kind", value: &s.Kind},
		field{key: "namespace", value: &s.Namespace}, field{key: "name", value: &s.Name},
		field{key: "label_selector", value: &s.LabelSelector, commas: true}, field{key: "min_count", value: &count},
		field{key: "condition", value: &s.Condition}, field{key: "expression", value: &s.Expression, commas: true},
		field{key: "absent", value: &absent})
	if err != nil {
		return s, err
	}
	if count != "" {
		if s.MinCount, err = strconv.Atoi(count); err != nil {
			return s, fmt.Errorf("min_count: %q is not a number", count)
		}
	}
	if absent != "" {
		if s.Absent, err = strconv.ParseBool(absent); err != nil {
			return s, fmt.Errorf("absent: %q is neither true nor false", absent)
		}
	}
	return s, s.Validate()
}

func parseCanI(text string) (model.Access, error) {
	var a model.Access
	var account string
	err := parsePairs(text,
		field{key: "verb", value: &a.Verb}, field{key: "group", value: &a.Group}, field{key: "resource", value: &a.Resource},
		field{key: "namespace", value: &a.Namespace}, field{key: "service_account", value: &account})
	switch {
	case err != nil:
	case a.Verb == "" || a.Resource == "":
		err = errors.New("verb and resource are required")
	case account != "":
		a.ServiceAccount, err = check.ParseServiceAccount(account, a.Namespace)
	}
	return a, err
}
