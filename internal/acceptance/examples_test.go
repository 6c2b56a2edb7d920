package acceptance

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/scenario"
)

// example is a folder of examples/, and what a user does with it.
type example struct {
	dir string
	run func(module, *lab.Lab)
}

// examplesApplied run in order on one lab for each scenario, so each leaves the
// cluster as the next needs it.
var examplesApplied = map[string][]example{
	"fargate-only": {
		{"data-sources/preflight_eks_prerequisites", exampleApplies()},
		{"data-sources/preflight_fargate_prerequisites", exampleApplies()},
		{"complete/terraform-test", func(m module, _ *lab.Lab) { says(m.t, exampleCommand(m, "test", "-no-color"), "2 passed, 0 failed") }},
		{"complete/fargate-only", exampleRepairsDNS("3 added")},
		{"resources/preflight_fargate_profile", exampleApplies("2 added")},
		{"resources/preflight_fargate_profiles", exampleApplies("1 added")},
		{"resources/preflight_coredns", exampleApplies("1 added")},
	},
	"healthy-karpenter": {
		{"complete/karpenter", exampleApplies("3 added")},
		{"resources/preflight_gate", exampleApplies("2 added")},
		{"resources/preflight_rbac", func(m module, l *lab.Lab) {
			must(m.t, l.AddNamespace(m.t.Context(), "shop", nil))
			says(m.t, m.apply(), "2 added")
		}},
		{"resources/preflight_teardown", exampleApplies("1 added")},
		{"data-sources/preflight_diagnosis", exampleApplies("warnings =")},
		{"data-sources/preflight_timeline", exampleApplies("longest_stall_seconds = 328")},
		{"functions/fargate_selector_matches", exampleApplies()},
		{"actions/preflight_wait", exampleApplies("1 invoked")},
		{"actions/preflight_repair_coredns", func(m module, _ *lab.Lab) {
			says(m.t, m.apply("-invoke=action.preflight_repair_coredns.now"), "1 invoked")
		}},
	},
	"rbac-no-endpointslices": {
		{"complete/plan-check", exampleApplies("Check block assertion failed", "coredns_rbac_missing")},
		{"complete/kubeadm", exampleRepairsDNS("endpointslices")},
		{"complete/ci", exampleWritesJUnit},
		{"complete/helm", func(m module, _ *lab.Lab) {
			output := m.apply()
			if !phrase("preflight_gate.backend: Creation complete", "helm_release.frontend: Creating", "4 added").MatchString(output) {
				m.t.Errorf("want the second release after the first gate:\n%s", output)
			}
			m.plan(false)
		}},
	},
	"healthy-openshift": {
		{"complete/openshift", exampleApplies("1 added", "stalls =")},
	},
}

var (
	examplesValidated = []string{"provider", "complete/new-cluster"}
	// examplesElsewhere says why this test runs nothing of these.
	examplesElsewhere = map[string]string{
		"complete/eks-module":   "TestExampleBesideTheEKSModule applies it",
		"complete/beside-addon": "TestExampleOfAGateBesideAnAddon applies it",
		"permissions":           "the permissions test runs under them",
		"pulumi":                "make test-pulumi runs it",
	}
)

func TestExamplesAreAllListed(t *testing.T) {
	t.Parallel()
	listed := slices.Clone(examplesValidated)
	for dir := range examplesElsewhere {
		listed = append(listed, dir)
	}
	for _, examples := range examplesApplied {
		for _, e := range examples {
			listed = append(listed, e.dir)
		}
	}
	slices.Sort(listed)

	// An example is the first folder on a path that holds a file.
	var found []string
	root := os.DirFS(filepath.Join(lab.ModuleRoot(), "examples"))
	must(t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || path == "." {
			return err
		}
		entries, err := fs.ReadDir(root, path)
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !e.IsDir() }) {
			found = append(found, path)
			return fs.SkipDir
		}
		return err
	}))
	slices.Sort(found)
	if diff := cmp.Diff(found, listed); diff != "" {
		t.Errorf("examples (-on disk +listed in this test):\n%s", diff)
	}
}

func TestExamplesAreFormatted(t *testing.T) {
	t.Parallel()
	terraform, err := lab.Tool("terraform")
	must(t, err)
	cmd := exec.CommandContext(t.Context(), terraform, "fmt", "-check", "-recursive", "examples", "modules")
	cmd.Dir = lab.ModuleRoot()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("terraform fmt: %v\n%s", err, output)
	}
}

func TestExamplesValidate(t *testing.T) {
	t.Parallel()
	for _, dir := range examplesValidated {
		t.Run(dir, func(t *testing.T) {
			says(t, exampleCommand(exampleCopy(t, dir), "validate"), "Success! The configuration is valid.")
		})
	}
}

func TestExamplesApply(t *testing.T) {
	t.Parallel()
	for name, examples := range examplesApplied {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := scenario.Start(t, name)
			for _, e := range examples {
				t.Run(filepath.Base(e.dir), func(t *testing.T) {
					m := exampleCopy(t, e.dir)
					exampleConnect(m, l)
					e.run(m, l)
				})
			}
		})
	}
}

// exampleCopy copies an example, with the modules where it expects them. State
// and lock files that a real run left in the checkout stay behind.
func exampleCopy(t *testing.T, dir string) module {
	t.Helper()
	root, checkout := t.TempDir(), os.DirFS(lab.ModuleRoot())
	for _, top := range []string{"modules", "examples/" + dir} {
		must(t, fs.WalkDir(checkout, top, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && (entry.Name() == ".terraform" || entry.Name() == "sdks"):
				return fs.SkipDir
			case entry.IsDir():
				return os.MkdirAll(filepath.Join(root, path), 0o700)
			case strings.HasPrefix(entry.Name(), ".") || strings.Contains(entry.Name(), ".tfstate") ||
				strings.Contains(entry.Name(), ".tfvars"):
				return nil
			}
			content, err := fs.ReadFile(checkout, path)
			return errors.Join(err, os.WriteFile(filepath.Join(root, path), content, 0o700))
		}))
	}
	m := module{&lab.Workdir{Dir: filepath.Join(root, "examples", dir)}, t}
	// A type's example is a fragment, to be pasted in a module that has these.
	if kind, _, _ := strings.Cut(dir, "/"); slices.Contains([]string{"resources", "data-sources", "actions", "functions"}, kind) {
		must(t, m.Write("context.tf", lab.RequiredProviders+`
variable "cluster_name" { type = string }
variable "cluster_endpoint" { type = string }
variable "pod_execution_role_arn" { type = string }
variable "subnet_ids" { type = list(string) }
`))
	}
	return m
}

func exampleConnect(m module, l *lab.Lab) {
	subnets, err := json.Marshal(l.VPC.PrivateSubnets)
	must(m.t, err)
	m.Env = append(l.User.AWSEnv(),
		"TF_VAR_cluster_name="+l.ClusterName, "TF_VAR_pod_execution_role_arn="+l.RoleARN, fmt.Sprintf("TF_VAR_subnet_ids=%s", subnets),
		"TF_VAR_cluster_endpoint="+l.Endpoint, "TF_VAR_kubeconfig="+l.User.Kubeconfig)
}

func exampleCommand(m module, args ...string) string {
	m.t.Helper()
	output, err := m.Run(m.t.Context(), args...)
	must(m.t, err)
	return output
}

func exampleApplies(texts ...string) func(module, *lab.Lab) {
	return func(m module, _ *lab.Lab) { says(m.t, m.apply(), append(texts, "Apply complete!")...) }
}

func exampleRepairsDNS(change string) func(module, *lab.Lab) {
	return func(m module, l *lab.Lab) {
		says(m.t, m.apply(), change)
		must(m.t, l.AwaitDNS(m.t.Context()))
		m.plan(false)
	}
}

func exampleWritesJUnit(m module, l *lab.Lab) {
	bin := m.t.TempDir()
	must(m.t, os.Symlink(lab.Binary(), filepath.Join(bin, "preflight")))
	cmd := exec.CommandContext(m.t.Context(), "sh", "wait.sh", "--kubeconfig", l.User.Kubeconfig)
	cmd.Dir, cmd.Env = m.Dir, append(os.Environ(), "PATH="+bin)
	if output, err := cmd.CombinedOutput(); err != nil {
		m.t.Fatalf("wait.sh: %v\n%s", err, output)
	}
	content, err := os.ReadFile(filepath.Join(m.Dir, "preflight.xml"))
	must(m.t, err)
	var report struct {
		Suite struct {
			Tests    int `xml:"tests,attr"`
			Failures int `xml:"failures,attr"`
		} `xml:"testsuite"`
	}
	must(m.t, xml.Unmarshal(content, &report))
	if report.Suite.Tests == 0 || report.Suite.Failures > 0 {
		m.t.Errorf("want tests that pass in:\n%s", content)
	}
}
