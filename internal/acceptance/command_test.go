package acceptance

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/report"
)

// commandLine runs the built program as one identity.
type commandLine struct {
	t *testing.T
	// connection is the flags that pick the cluster.
	connection, env []string
}

// byKubeconfig and byName are the two ways to connect.
func byKubeconfig(t *testing.T, who lab.Identity) commandLine {
	return commandLine{t: t, connection: []string{"--kubeconfig", who.Kubeconfig}}
}

func byName(t *testing.T, l *lab.Lab, who lab.Identity) commandLine {
	return commandLine{t: t, connection: []string{"--cluster-name", l.ClusterName}, env: who.AWSEnv()}
}

func fromPath(t *testing.T, path string) commandLine {
	return commandLine{t: t, connection: []string{"--from", path}}
}

// run returns standard output and the exit status. Bad usage fails the test.
func (c commandLine) run(args ...string) ([]byte, int) {
	c.t.Helper()
	cmd := exec.CommandContext(c.t.Context(), lab.Binary(), append(args, c.connection...)...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = append(os.Environ(), c.env...), &stderr
	stdout, err := cmd.Output()
	var exit *exec.ExitError
	if err != nil && (!errors.As(err, &exit) || exit.ExitCode() == 2) {
		c.t.Fatalf("%s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return stdout, cmd.ProcessState.ExitCode()
}

func (c commandLine) diagnose(args ...string) report.Diagnosis {
	c.t.Helper()
	return c.verdict(append([]string{"diagnose"}, args...)...)
}

// verdict runs a command that gives a diagnosis, and checks that the exit status goes with it.
func (c commandLine) verdict(args ...string) report.Diagnosis {
	c.t.Helper()
	stdout, status := c.run(append(args, "--output", "json")...)
	var d report.Diagnosis
	must(c.t, json.Unmarshal(stdout, &d))
	if want := map[string]int{"healthy": 0, "unhealthy": 1, "absent": 1, "unknown": 3}[d.Status]; status != want {
		c.t.Errorf("exit status %d for %s, want %d", status, d.Status, want)
	}
	return d
}
