package acceptance

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/node"
	"terraform-provider-preflight/internal/lab/scenario"
)

// actionRun is what a runner would see of the action's last step.
type actionRun struct {
	log, summary, outputs string
	status                int
}

func runAction(t *testing.T, inputs ...string) actionRun {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), filepath.Join(lab.ModuleRoot(), "scripts/action.sh"), lab.Binary())
	cmd.Env = append(inputs, "PATH="+os.Getenv("PATH"), "RUNNER_TEMP="+dir,
		"GITHUB_STEP_SUMMARY="+filepath.Join(dir, "summary"), "GITHUB_OUTPUT="+filepath.Join(dir, "outputs"))
	log, _ := cmd.CombinedOutput()
	summary, _ := os.ReadFile(filepath.Join(dir, "summary"))
	outputs, _ := os.ReadFile(filepath.Join(dir, "outputs"))
	return actionRun{string(log), string(summary), string(outputs), cmd.ProcessState.ExitCode()}
}

func (r actionRun) ends(t *testing.T, status int, outputs string, summary ...string) {
	t.Helper()
	if r.status != status {
		t.Errorf("exit status %d, want %d:\n%s", r.status, status, r.log)
	}
	says(t, r.outputs, outputs)
	says(t, r.summary, summary...)
}

func TestTheActionChecksAPlan(t *testing.T) {
	t.Parallel()
	const sound = "testdata/action-plan.json"
	runAction(t, "INPUT_COMMAND=plan", "INPUT_PLAN="+sound, "INPUT_ARGUMENTS=--offline").
		ends(t, 0, "status=healthy", "## Preflight: healthy")

	content, err := os.ReadFile(sound)
	must(t, err)
	faulty := filepath.Join(t.TempDir(), "a plan.json")
	must(t, os.WriteFile(faulty, []byte(strings.Replace(string(content), `"min_size": 1`, `"min_size": 2`, 1)), 0o600))
	runAction(t, "INPUT_COMMAND=plan", "INPUT_PLAN="+faulty, "INPUT_ARGUMENTS=--offline\r\n\r\n").
		ends(t, 1, "status=unhealthy", "### Error: `node_group_config_invalid`", "set desired_size = 2")

	says(t, runAction(t, "INPUT_COMMAND=plan").log, "needs the input plan")
	says(t, runAction(t, "INPUT_COMMAND=teardown").log, "must be plan, wait or diagnose")
	says(t, runAction(t, "INPUT_COMMAND=diagnose", "INPUT_ARGUMENTS=--checks=$(echo api)").log, `"$(echo api)" is not a check`)
}

func TestTheActionWaits(t *testing.T) {
	t.Parallel()
	l := scenario.Start(t, "healthy-kubeadm")
	arguments := "INPUT_ARGUMENTS=--kubeconfig=" + l.User.Kubeconfig + "\n  --stable-for=0s\n--fail-after=1s\n"
	runAction(t, "INPUT_COMMAND=wait", arguments).ends(t, 0, "status=healthy", "Healthy after", "### Proved")

	l.Nodes.Simulate("kube-system", "web", node.Behavior{State: node.CrashLoop, Log: "::error::fatal: `<b>` @team ##[group]"})
	must(t, l.Create(t.Context(), lab.Deployment("kube-system", "web", nil)))
	must(t, l.AwaitPods(t.Context(), "kube-system", "web", "CrashLoopBackOff"))
	run := runAction(t, "INPUT_COMMAND=wait", arguments)
	run.ends(t, 1, "status=unhealthy", "### Error: `container_crashing`", "- `` ", "`<b>` @team", "(fail_after)")
	neverSays(t, run.log, "::error::", "##[")
	says(t, run.log, "Waiting: ")
}
