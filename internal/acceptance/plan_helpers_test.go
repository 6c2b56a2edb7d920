package acceptance

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/report"
)

// planModule is a folder of testdata/plans, on a lab whose cluster is yet to be made.
type planModule struct {
	module
	lab *lab.Lab
}

func newPlanModule(t *testing.T, dir string, options lab.Options) planModule {
	t.Helper()
	options.EKS, options.NoDNS, options.Uncreated = true, true, true
	l := lab.Start(t, options)
	m := newModule(t, "")
	root := t.TempDir()
	must(t, os.CopyFS(root, os.DirFS("testdata/plans")))
	m.Dir = filepath.Join(root, dir)
	subnets, err := json.Marshal(l.VPC.PrivateSubnets)
	must(t, err)
	m.Env = append(l.User.AWSEnv(), fmt.Sprintf("TF_VAR_subnet_ids=%s", subnets), "TF_VAR_vpc_id="+l.VPC.ID,
		"TF_VAR_role_arn="+l.ClusterRoleARN)
	return planModule{m, l}
}

// show makes a plan, and returns the path of its JSON, which lies beside the source.
func (m planModule) show(variables ...string) string {
	m.t.Helper()
	args := []string{"-out=plan"}
	for _, variable := range variables {
		args = append(args, "-var="+variable)
	}
	_, _, err := m.Plan(m.t.Context(), args...)
	must(m.t, err)
	file, err := os.CreateTemp(m.Dir, "plan-*.json")
	must(m.t, err)
	must(m.t, file.Close())
	path := file.Name()
	must(m.t, os.WriteFile(path, []byte(exampleCommand(m.module, "show", "-json", "plan")), 0o600))
	return path
}

// judge runs preflight plan as the lab's user.
func (m planModule) judge(path string, args ...string) report.Diagnosis {
	m.t.Helper()
	return judgeAs(m.t, m.lab.User, path, args...)
}

func judgeAs(t *testing.T, who lab.Identity, path string, args ...string) report.Diagnosis {
	t.Helper()
	return commandLine{t: t, env: append(who.AWSEnv(), lab.FailOnRace(t)...)}.verdict(append([]string{"plan", path}, args...)...)
}

// failures applies the last plan, and returns the errors by the resources' addresses.
func (m planModule) failures() map[string]string {
	m.t.Helper()
	output, _ := m.Run(m.t.Context(), "apply", "-json", "-parallelism=50", "plan")
	failed := map[string]string{}
	for line := range strings.Lines(output) {
		var event struct {
			Diagnostic struct{ Severity, Address, Summary, Detail string }
		}
		if json.Unmarshal([]byte(line), &event) != nil {
			m.t.Fatalf("the apply printed: %s", output)
		}
		if d := event.Diagnostic; d.Severity == "error" {
			failed[d.Address] += d.Summary + " " + d.Detail
		}
	}
	return failed
}

// planFault is the codes of the errors that a resource must get, with a phrase of the findings and one of the apply's own error.
type planFault struct{ code, says, applySays string }

// hasExactly checks the errors of a diagnosis, by the resources' addresses.
func hasExactly(t *testing.T, d report.Diagnosis, want map[string]planFault) {
	t.Helper()
	got, wantCodes, texts := map[string]string{}, map[string]string{}, map[string]string{}
	for _, f := range d.Findings {
		if f.Severity == "error" {
			got[f.Object] = strings.TrimSpace(got[f.Object] + " " + f.Code)
			texts[f.Object] += strings.Join(append(f.Evidence, f.Summary, f.Remedy), "\n")
			says(t, f.Evidence[len(f.Evidence)-1], "AWS ")
		}
	}
	for address, fault := range want {
		wantCodes[address] = fault.code
		says(t, texts[address], fault.says)
	}
	if diff := cmp.Diff(wantCodes, got); diff != "" {
		t.Errorf("errors (-want +got):\n%s\n%s", diff, d.Report)
	}
}

// failsAlike checks that the apply fails at the resources that have the faults, and at no other.
func (m planModule) failsAlike(want map[string]planFault) {
	m.t.Helper()
	failed := m.failures()
	if diff := cmp.Diff(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(failed))); diff != "" {
		m.t.Errorf("the apply's failures (-want +got):\n%s\n%v", diff, failed)
	}
	for address, message := range failed {
		says(m.t, message, want[address].applySays)
	}
}
