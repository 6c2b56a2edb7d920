// Demo runs one of the examples, or a gate with a probe, against a scenario of the lab:
//
//	go run ./internal/lab/cmd/demo [SCENARIO]
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/scenario"
)

const defaultScenario = "fargate-only"

// The provider's defaults suit a real cluster, and would keep a viewer waiting for minutes.
const failAfter, timeout = "10s", "45s"

// otherDemo is one that is not of a scenario.
type otherDemo struct {
	name, description string
	run               func(context.Context) error
}

var otherDemos = []otherDemo{{"plan", planDescription, runPlan}, {realNodes, realNodesDescription, runOnRealNodes}}

func main() {
	name := defaultScenario
	if len(os.Args) > 1 && os.Args[1] != "" {
		name = os.Args[1]
	}
	s, ok := scenario.Get(name)
	other := slices.IndexFunc(otherDemos, func(d otherDemo) bool { return d.name == name })
	if (!ok && other < 0) || len(os.Args) > 2 {
		usage(os.Stderr, strings.Join(os.Args[1:], " "))
		os.Exit(2)
	}
	lab.Enter()
	demo := func(ctx context.Context) error { return run(ctx, s) }
	if other >= 0 {
		demo = otherDemos[other].run
	}
	if err := demo(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func usage(w io.Writer, name string) {
	fmt.Fprintf(w, "demo: no scenario is named %q. The default is %s. Choose one of:\n\n", name, defaultScenario)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, s := range scenario.All() {
		fmt.Fprintf(table, "  %s\t%s\n", s.Name, s.Description)
	}
	for _, d := range otherDemos {
		fmt.Fprintf(table, "  %s\t%s\n", d.name, d.description)
	}
	_ = table.Flush()
}

func heading(format string, args ...any) { fmt.Printf("\n==> "+format+"\n\n", args...) }

func run(ctx context.Context, s scenario.Scenario) (err error) {
	heading("Starting a local cluster: %s", s.Name)
	fmt.Println(s.Description + ".")
	l, err := s.New(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()

	if s.Name == defaultScenario {
		if err := deploy(ctx, l, firstNamespace); err != nil {
			return err
		}
	}
	heading("Before")
	_ = show(ctx, s, l) // The query is expected to fail on most broken clusters.

	prepare := prepareExample
	if s.Probe != nil || s.MinNodes > 0 || s.Strict || s.UpgradeTo != "" {
		prepare = prepareGate
	}
	terraform, err := prepare(s, l)
	if err != nil {
		return err
	}
	output, applyErr := terraform.Apply(ctx)
	if output == "" {
		return applyErr // It failed before apply, so nothing has been shown.
	}

	heading("After")
	queryErr := show(ctx, s, l)
	named := slices.DeleteFunc(slices.Clone(s.RootCauses), func(code string) bool { return !strings.Contains(output, code) })
	switch {
	case applyErr == nil && queryErr != nil && !s.NodeLocalDNS:
		return errors.New("the apply succeeded, but DNS does not answer")
	case applyErr == nil && s.Name == defaultScenario:
		return addNamespace(ctx, l, terraform)
	case applyErr == nil:
		heading("The apply succeeded. Cleaning up.")
	case !s.Repairable && len(named) > 0:
		heading("This fault needs a person, so the apply failed and named it: %s. Cleaning up.", strings.Join(named, ", "))
	default:
		return errors.New("the apply failed in a way that this scenario does not expect")
	}
	return nil
}

// show prints the DNS pods and a query's outcome, and returns the query's error.
// For a scenario with a probe, it also tries from a pod of each group.
func show(ctx context.Context, s scenario.Scenario, l *lab.Lab) error {
	pods, err := l.Pods(ctx, "", "")
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NAMESPACE\tPOD\tPHASE\tSTATE\tNODE")
	for _, pod := range pods {
		if state := lab.PodStatus(pod); strings.Contains(pod.Name, "dns") || state != "Ready" {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", pod.Namespace, pod.Name, pod.Status.Phase, state, pod.Spec.NodeName)
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	addresses, err := l.QueryDNS(ctx, lab.APIServiceName)
	if err != nil {
		fmt.Printf("\nDNS fails: %v\n", err)
	} else {
		fmt.Printf("\nDNS answers: %s is %s\n", lab.APIServiceName, strings.Join(addresses, ", "))
	}
	if s.Probe != nil {
		err = errors.Join(err, showGroups(ctx, s, l))
	}
	return err
}

// variables are the examples' inputs.
type variables struct {
	ClusterName string   `json:"cluster_name,omitempty"`
	RoleARN     string   `json:"pod_execution_role_arn,omitempty"`
	Subnets     []string `json:"subnet_ids,omitempty"`
	Kubeconfig  string   `json:"kubeconfig,omitempty"`
	Namespaces  []string `json:"namespaces,omitempty"`
	FailAfter   string   `json:"fail_after"`
	Timeout     string   `json:"timeout"`
}

// prepareExample copies the example that suits the scenario and sets its variables.
func prepareExample(s scenario.Scenario, l *lab.Lab) (w *lab.Workdir, err error) {
	var example string
	w = &lab.Workdir{Echo: os.Stdout}
	v := variables{FailAfter: failAfter, Timeout: timeout}
	if s.Repairable {
		v.Timeout = "3m"
	}
	if s.Options.EKS {
		example, w.Env = "examples/complete/fargate-only", l.User.AWSEnv()
		v.ClusterName, v.RoleARN, v.Subnets = l.ClusterName, l.RoleARN, l.VPC.PrivateSubnets
		if s.Name == defaultScenario {
			v.Namespaces = []string{firstNamespace}
		}
	} else {
		example, v.Kubeconfig, v.Namespaces = "examples/complete/kubeadm", l.User.Kubeconfig, s.Namespaces
	}
	// The directory is in the lab's own, which is removed at exit.
	if w.Dir, err = os.MkdirTemp("", "demo"); err != nil {
		return nil, err
	}
	// Only the configuration: state or a lock file may be left from a real run.
	source := os.DirFS(filepath.Join(lab.ModuleRoot(), example))
	files, _ := fs.Glob(source, "*.tf")
	if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no configuration", example)
	}
	for _, name := range files {
		content, err := fs.ReadFile(source, name)
		if err == nil {
			err = w.Write(name, string(content))
		}
		if err != nil {
			return nil, fmt.Errorf("copy %s: %w", example, err)
		}
	}
	values, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	heading("terraform apply, in a copy of %s", example)
	return w, w.Write("terraform.tfvars.json", string(values))
}
